#include "sim/replay.hpp"

#include "core/mapped.hpp"
#include "sim/rates/lossless.hpp"

namespace collsim::detail::sim {
namespace {

TaskGraph task_per_group(const FlowGraph& graph, const GraphWork& works) {
  TaskGraph tasks{.works = works};
  for (GroupId group = 0; group < std::ssize(works); ++group) {
    tasks.add({.group = group, .work = group});
    if (const GroupId before = graph.groups()[group].follows; before != kNone)
      tasks.precedences.push_back({group, before});
  }
  return tasks;
}

}  // namespace

Finishes replay(const FlowGraph& graph, const GraphWork& works, RateModel& rates, const Observer& observer) {
  return mapped(run_tasks(graph, task_per_group(graph, works), rates, observer), &TaskSpan::end);
}

Finishes replay(const FlowGraph& graph, const GraphWork& works, const Observer& observer) {
  return mapped(replay_tasks(graph, task_per_group(graph, works), observer), &TaskSpan::end);
}

std::vector<TaskSpan> replay_tasks(const FlowGraph& graph, const TaskGraph& tasks, const Observer& observer) {
  if (graph.is_lossless()) {
    LosslessRates rates(graph, windows_of(graph, tasks.works));
    return run_tasks(graph, tasks, rates, observer);
  }
  MaxMinRates rates(graph);
  return run_tasks(graph, tasks, rates, observer);
}

}  // namespace collsim::detail::sim
