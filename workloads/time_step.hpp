// What all kinds of step have in common: their calls are timed, with SHARP and without, and then put
// together.
#pragma once

#include <functional>

#include "workloads/call_times.hpp"
#include "workloads/step.hpp"

namespace collsim::detail {

/// Completes a timing that has only each operation's `slowest`, `sharp_communicators` and `total`.
using StepAssembler = std::function<void(StepTiming&, const CallTimes&, GraphRun&)>;

/// From `result.calls`, fills in its timings and its run, and adds to its notes.
void time_step(const Scenario& scenario, const Options& options, CallTimes::Scope scope,
               SharpComparison comparison, StepResult& result, const StepAssembler& assemble);

}  // namespace collsim::detail
