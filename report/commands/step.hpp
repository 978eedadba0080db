#pragma once

#include <string>

#include "report/format.hpp"
#include "report/formats/json.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

std::string write_step(const StepResult& result, Format format);

/// The step, its interval, its split and a model's figures, without the operations.
ResultJson step_summary_json(const StepResult& result);
/// "compute 78%, bubble 9%, tp 11%": the parts of a percent or more.
std::string step_split_text(const StepResult& result);
/// "tp 8, dp 32, pp 4": the sizes above 1.
std::string layout_text(const Layout& layout);

}  // namespace collsim::detail
