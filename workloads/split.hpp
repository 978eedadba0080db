// What a step's time is spent on, as one pipeline stage sees it.
#pragma once

#include "workloads/step.hpp"

namespace collsim::detail {

/// Sets `step`, `compute`, `bubble`, `exposed`, and each operation's `exposed` and `overlap`, for one of the
/// `steps` that the graph holds. Whenever the stage does not compute, the chain of tasks that it waits for
/// says why: a call is exposed, and another stage's pass, with the calls that it hides, or the host is a
/// bubble.
void split_step(const StepGraph& graph, const GraphRun& run, int stage, int steps, StepTiming& timing);

}  // namespace collsim::detail
