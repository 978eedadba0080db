// A short cut for transfers that all differ, so that none folds into another. Each becomes one flow without
// steps, and their rates are solved once for many starts and ends.
#pragma once

#include "sim/scheduler.hpp"

namespace collsim::detail::sim {

/// As `run_tasks` under max-min sharing. Each transfer must have a work without repeats, and a group to
/// itself in which every flow waits for the one before. No task may use a GPU.
std::vector<TaskSpan> run_as_fluid(const FlowGraph& graph, const TaskGraph& tasks);

}  // namespace collsim::detail::sim
