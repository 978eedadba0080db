// The result of `place`.
#pragma once

#include <string>

#include "analysis/place/place.hpp"
#include "report/format.hpp"

namespace collsim::detail {

std::string write_host_placement(const HostPlacement& placement, Format format);

}  // namespace collsim::detail
