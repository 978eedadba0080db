// A step that is derived from a model's config.
#pragma once

#include "workloads/step.hpp"

namespace collsim::detail {

StepResult simulate_model_step(const Scenario& scenario, const Workload& workload, const Training& training,
                               const Options& options, SharpComparison comparison);

/// Times the calls once, and the step with any `compute.*` parameters.
using ComputeTrial = std::function<StepTiming(const Parameters&)>;
ComputeTrial try_compute_parameters(const Scenario& scenario, const Workload& workload,
                                    const Training& training, const Options& options);

/// Empty if the model fits into the GPUs' memory. Times nothing, and throws as `fit_layout` does.
std::string memory_shortfall(const Scenario& scenario, const Workload& workload, const Training& training,
                             const Parameters& parameters);

}  // namespace collsim::detail
