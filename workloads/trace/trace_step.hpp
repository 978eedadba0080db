// A recorded step, with its collectives timed for another system.
#pragma once

#include "spec/trace.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

/// Each NCCL kernel changes by the difference of its predictions on `scenario` and on `recorded_on`, which is
/// the same system if absent. Throws Error unless both have a GPU for each rank of the trace.
StepResult replay_trace(const Scenario& scenario, const std::optional<Scenario>& recorded_on,
                        ProfilerTrace trace, const Options& options = {});

}  // namespace collsim::detail
