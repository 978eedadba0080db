// A step's tasks as a timeline for Perfetto.
#pragma once

#include <string>

#include "workloads/step.hpp"

namespace collsim::detail {

/// A process per pipeline stage, with a track per stream. What the limit cuts off is said in `notes` and in
/// the timeline itself.
std::string step_timeline(const StepResult& result, Notes& notes);

}  // namespace collsim::detail
