// The errors of a step's calls, carried over to the step.
#pragma once

#include "predict/interval/gain.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

/// StepTiming::errors. A bubble grows with the passes that cause it, so it has their errors.
std::vector<ErrorTerm> exposed_errors(const StepTiming& timing);

/// Those and the error of compute.
std::vector<ErrorTerm> all_errors(const StepTiming& timing);

/// For a workload that lists its operations. Compute is taken as exact.
Interval listed_interval(const StepTiming& timing);
/// For a model's step, which has its errors.
Interval modelled_interval(const StepTiming& timing);

/// Whether the faster of the two is so under the model's error.
bool difference_holds(const StepTiming& with_sharp, const StepTiming& without);

}  // namespace collsim::detail
