#pragma once

#include <string>

#include "analysis/step.hpp"
#include "report/format.hpp"

namespace collsim {

std::string write_step(const Workload& workload, const StepResult& result, Format format);

}  // namespace collsim
