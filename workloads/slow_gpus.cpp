#include "workloads/slow_gpus.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "topology/cluster.hpp"
#include "workloads/placement.hpp"

namespace collsim::detail {

std::vector<double> slowdowns_by_stage(const Scenario& scenario, const RankGroup& pipelines, Notes& notes) {
  if (std::ranges::none_of(scenario.faults, [](const Fault& fault) { return fault.slowdown.has_value(); }))
    return std::vector(pipelines.size(), 1.0);
  const Cluster cluster = build_cluster(scenario);
  std::vector<double> slowdowns(pipelines.size());
  for (const Communicator& gpus : gpus_of_group(scenario, pipelines)) {
    for (std::size_t stage = 0; stage < gpus.size(); ++stage) {
      const NodeGraph& node = cluster.wired_node(gpus[stage].node);
      slowdowns[stage] = std::max(slowdowns[stage], node.vertex(node.gpu(gpus[stage].gpu)).slowdown);
    }
  }
  if (const double most = std::ranges::max(slowdowns); most > 1) {
    notes.assume("slow-gpu", fmt::format("a GPU with a slowdown of {:g} takes that many times as long to "
                                         "compute, and the others wait for it",
                                         most));
  }
  return slowdowns;
}

double slowdown_of_job(const Scenario& scenario, Notes& notes) {
  RankGroup one_stage;
  for (Rank rank = 0; rank < ranks_of(scenario); ++rank) one_stage.communicators.push_back({rank});
  return slowdowns_by_stage(scenario, one_stage, notes).front();
}

}  // namespace collsim::detail
