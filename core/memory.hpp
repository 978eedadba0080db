#pragma once

#include "core/units.hpp"

namespace collsim::detail {

/// The most that this process can get: the machine's memory, or its own or its container's limit.
Bytes memory_limit();

}  // namespace collsim::detail
