// A recorded step, with its collectives timed for another system.
#pragma once

#include "spec/trace.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

/// Each NCCL kernel changes by the difference of its predictions on `scenario` and on `recorded_on`, which is
/// the same system if absent. Of that one, the trace ran on as many GPUs as it has ranks. Throws Error unless
/// `scenario` has as many, or the trace can be scaled to it.
StepResult replay_trace(const Scenario& scenario, const std::optional<Scenario>& recorded_on,
                        ProfilerTrace trace, const Options& options = {});

}  // namespace collsim::detail
