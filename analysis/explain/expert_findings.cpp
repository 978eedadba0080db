#include <fmt/format.h>

#include <algorithm>

#include "algorithms/expert_traffic.hpp"
#include "analysis/explain/devices.hpp"
#include "analysis/explain/findings.hpp"
#include "core/text.hpp"
#include "planner/nearest_ports.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {
namespace {

void describe_token_copies(const Plan& plan, const Job& job, Notes& notes) {
  const Experts& experts = experts_of(job);
  const ExpertTraffic traffic = expert_traffic(plan, experts);
  double within = 0;
  for (const auto& [ranks] : plan.domains) {
    double senders = 0;
    for (const Rank rank : ranks) senders += traffic.hands_out_for[rank];
    for (const Rank rank : ranks) within += (senders - traffic.hands_out_for[rank]) * traffic.to_rank[rank];
  }
  double between = 0;
  for (const auto& [senders, receivers] : traffic.exchanges) {
    std::vector<int> in_domain(plan.domains.size());
    for (const Rank rank : senders) ++in_domain[plan.domain_of_rank[rank]];
    for (const auto [rank, copies] : receivers)
      between += copies * static_cast<double>(std::ssize(senders) - in_domain[plan.domain_of_rank[rank]]);
  }
  const std::string network =
      between > 0 ? fmt::format("crosses the network {:.2f} times and ", between / plan.size()) : "";
  notes.conclude("token-copies",
                 fmt::format("A token has {}. On average it {}goes straight from GPU to GPU {:.2f} times, "
                             "in messages of {} bytes.",
                             count_of(experts.top_k, "expert"), network, within / plan.size(),
                             token_message(experts, job.collective).count()));
}

void describe_nics_of_gpus(const Plan& plan, const NodeLoad& load, Notes& notes) {
  std::map<int, std::vector<int>> gpus_by_port;
  std::vector<int> far_gpus;
  const auto by_rank = nearest_ports(plan);
  for (Rank rank = 0; rank < plan.size(); ++rank) {
    const auto [node, gpu] = plan.ranks[rank];
    if (node != load.node) continue;
    const std::vector<int>& ports = by_rank[rank];
    for (const int port : ports) gpus_by_port[port].push_back(gpu);
    const auto socket_of = [&](VertexId id) { return load.graph.vertex(id).socket; };
    if (socket_of(load.graph.nic_with_port(ports.front())) != socket_of(load.graph.gpu(gpu)))
      far_gpus.push_back(gpu);
  }
  const auto& [port, sharers] =
      *std::ranges::max_element(gpus_by_port, {}, [](const auto& entry) { return entry.second.size(); });
  if (sharers.size() > 1) {
    notes.conclude(
        "nic-shared",
        fmt::format("Each GPU posts to its nearest NIC, with no relay, so {} share {}.",
                    gpus_in_words(sharers), device_label(load.graph.vertex(load.graph.nic_with_port(port)))));
  }
  if (!far_gpus.empty()) {
    notes.conclude("nic-on-other-socket",
                   fmt::format("The traffic of {} crosses the link between the CPUs to reach a NIC.",
                               gpus_in_words(far_gpus)));
  }
}

}  // namespace

Notes expert_findings(const Simulator& simulator, const NodeLoad& load) {
  const Plan& plan = simulator.plans().front();
  Notes notes;
  describe_token_copies(plan, simulator.scenario().job, notes);
  const bool is_on_node = std::ranges::count(plan.ranks, load.node, &GpuRef::node) > 0;
  if (plan.domains.size() > 1 && is_on_node) describe_nics_of_gpus(plan, load, notes);
  return notes;
}

}  // namespace collsim::detail
