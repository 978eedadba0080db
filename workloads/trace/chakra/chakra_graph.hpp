// All ranks of a Chakra trace as one graph, in which a call is one task that its members wait for.
#pragma once

#include <functional>
#include <vector>

#include "workloads/graph.hpp"
#include "workloads/trace/chakra/meetings.hpp"

namespace collsim::detail {

/// Gives the time of a kernel that has FLOPs or bytes, but no duration.
using KernelModel = std::function<Duration(const ChakraNode&)>;

/// A stream's stage is its rank, and stream c runs the calls of communicator c. `ops` has each meeting's
/// operation. Throws Error, naming a node, if the ranks wait for each other in a cycle.
StepGraph chakra_graph(const ChakraTrace& trace, const Meetings& meetings, const std::vector<int>& ops,
                       const KernelModel& model, Notes& notes);

}  // namespace collsim::detail
