#include "sim/replay.hpp"

#include "core/mapped.hpp"
#include "sim/rates/lossless.hpp"

namespace collsim::detail::sim {

Finishes replay(const FlowGraph& graph, const GraphWork& works, RateModel& rates, const Observer& observer) {
  TaskGraph tasks{.works = works};
  for (GroupId group = 0; group < std::ssize(works); ++group) {
    tasks.add({.group = group, .work = group});
    if (const GroupId before = graph.groups()[group].follows; before != kNone)
      tasks.precedences.push_back({group, before});
  }
  return mapped(run_tasks(graph, tasks, rates, observer), &TaskSpan::end);
}

Finishes replay(const FlowGraph& graph, const GraphWork& works, const Observer& observer) {
  if (graph.is_lossless()) {
    LosslessRates rates(graph, windows_of(graph, works));
    return replay(graph, works, rates, observer);
  }
  MaxMinRates rates(graph);
  return replay(graph, works, rates, observer);
}

}  // namespace collsim::detail::sim
