// The result of `doctor`.
#pragma once

#include <string>

#include "analysis/doctor/doctor.hpp"
#include "report/format.hpp"

namespace collsim::detail {

std::string write_checkup(const Checkup& checkup, Format format);

}  // namespace collsim::detail
