// The groups and operations of a trace, which shows only one rank's part of them.
#pragma once

#include <vector>

#include "spec/trace.hpp"
#include "workloads/calls.hpp"

namespace collsim::detail {

struct TraceCalls {
  StepCalls calls;
  /// Per call of the trace, its operation. Task::kNone if it cannot be timed.
  std::vector<int> ops;
  /// The type in which most bytes are reduced.
  DataType dtype;
  bool has_untimed_sends = false;
};

/// Whether a trace has so many calls that their sizes keep only their leading bits. The notes then say so.
bool rounds_sizes(std::size_t distinct_calls, Notes& notes);
Bytes with_leading_bits(Bytes size);

/// Throws Error if no call has a size.
TraceCalls trace_calls(const ProfilerTrace& trace, int ranks, Notes& notes);

}  // namespace collsim::detail
