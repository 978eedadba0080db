// A Chakra trace's step on a system.
#pragma once

#include "spec/chakra.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

/// Calls take their predicted times. `recorded_on` is the GPU for which the trace's durations hold, if that
/// is another. Throws Error unless the system has a GPU for each rank, or the trace can be scaled to it.
StepResult run_chakra_trace(const Scenario& scenario, const std::optional<GpuPart>& recorded_on,
                            ChakraTrace trace, const Options& options = {});

}  // namespace collsim::detail
