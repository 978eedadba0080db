// The compressed case of a task graph: each group of flows runs one work, once.
#pragma once

#include "sim/scheduler.hpp"

namespace collsim::detail::sim {

/// Moves every step of every flow.
Finishes replay(const FlowGraph& graph, const GraphWork& works, RateModel& rates,
                const Observer& observer = {});
/// The same under max-min sharing, or with pauses if the graph is lossless.
Finishes replay(const FlowGraph& graph, const GraphWork& works, const Observer& observer = {});

/// The same for any tasks, whose works must be one per group and in their order.
std::vector<TaskSpan> replay_tasks(const FlowGraph& graph, const TaskGraph& tasks, const Observer& observer);

}  // namespace collsim::detail::sim
