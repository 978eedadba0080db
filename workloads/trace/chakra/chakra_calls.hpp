// A Chakra trace's meetings as the groups and operations of a step.
#pragma once

#include <vector>

#include "workloads/calls.hpp"
#include "workloads/trace/chakra/meetings.hpp"

namespace collsim::detail {

struct ChakraCalls {
  StepCalls calls;
  /// Per meeting, its operation.
  std::vector<int> ops;
  /// Per operation, the communicators of the meetings that make it. Those of a send are as its `senders`.
  std::vector<std::vector<int>> callers;
};

/// Communicators of one pattern that make the same calls and share no rank form a group, and all pairs form
/// another. Throws Error above the limits.
ChakraCalls chakra_calls(const ChakraTrace& trace, const Meetings& meetings, int ranks, Notes& notes);

}  // namespace collsim::detail
