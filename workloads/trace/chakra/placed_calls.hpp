// The calls of each communicator of a Chakra trace, on the links where they can slow each other.
#pragma once

#include "workloads/call_times.hpp"
#include "workloads/trace/chakra/chakra_calls.hpp"

namespace collsim::detail {

/// `calls` are those that `times` has timed. Unless the trace `shows_all` their ranks, each of its
/// communicators takes as long as the slowest of its group.
PlacedCalls placed_calls(const Scenario& scenario, const Meetings& meetings, const ChakraCalls& found,
                         const StepCalls& calls, const CallTimes& times, bool shows_all);

}  // namespace collsim::detail
