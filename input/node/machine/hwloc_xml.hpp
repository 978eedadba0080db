// The XML of `lstopo`, from hwloc 1, 2 or 3.
#pragma once

#include "input/node/machine/machine.hpp"

namespace collsim::detail {

/// Errors name `origin` and the line.
Machine read_hwloc_xml(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
