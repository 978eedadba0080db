#pragma once

#include "spec/scenario.hpp"

namespace collsim::detail {

/// The preset with as many GPUs of one family on the same kind of board that is most like `system`, by name,
/// and with its GPU part. Empty if there is none.
std::optional<std::pair<std::string, Scenario>> nearest_preset(const Scenario& system);

}  // namespace collsim::detail
