// The file of `collsim doctor --save`.
#pragma once

#include "input/node/machine/machine.hpp"

namespace collsim::detail {

bool is_saved_machine(std::string_view text);
/// Errors name `origin` and the key.
Machine read_saved_machine(std::string_view text, const std::string& origin);
std::string write_machine(const Machine& machine);

}  // namespace collsim::detail
