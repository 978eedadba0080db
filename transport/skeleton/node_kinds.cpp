#include "transport/skeleton/node_kinds.hpp"

#include <algorithm>
#include <unordered_map>

#include "core/hash.hpp"
#include "core/mapped.hpp"

namespace collsim::detail {

NodeKinds::NodeKinds(const ClusterLinks& cluster_links, const std::vector<Plan>& plans)
    : kinds_(cluster_links.nodes()) {
  for (std::size_t communicator = 0; communicator < plans.size(); ++communicator) {
    const Plan& plan = plans[communicator];
    for (const Domain& domain : plan.domains) {
      const int first_node = plan.ranks[domain.ranks.front()].node;
      std::uint64_t kind = communicator;
      for (const Rank rank : domain.ranks) {
        const GpuRef gpu = plan.ranks[rank];
        kind = hash_of(
            {kind, pack(gpu.node - first_node, gpu.gpu), pack(0, cluster_links.node_class(gpu.node))});
      }
      for (const Rank rank : domain.ranks)
        kinds_[plan.ranks[rank].node] += hash_with(kind, pack(1, plan.ranks[rank].node - first_node));
    }
  }
}

std::vector<int> NodeKinds::representatives(const Plan& plan, int block) const {
  std::vector<std::uint64_t> blocks(divide_up(std::ssize(kinds_), block));
  for (std::size_t node = 0; node < kinds_.size(); ++node)
    blocks[node / block] = hash_of({blocks[node / block], kinds_[node]});

  // The second makes up for the first, if that exchanges data with an odd domain. The last is the farthest
  // away.
  std::unordered_map<std::uint64_t, std::vector<std::size_t>> of_kind;
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    std::vector<std::size_t>& chosen = of_kind[blocks[index]];
    if (chosen.size() == 3) chosen.pop_back();
    chosen.push_back(index);
  }
  std::vector<bool> kept(blocks.size());
  for (const auto& [kind, chosen] : of_kind) {
    for (const std::size_t index : chosen) kept[index] = true;
  }
  std::vector<int> domains;
  for (int domain = 0; domain < std::ssize(plan.domains); ++domain) {
    const auto is_kept = [&](Rank rank) { return kept[plan.ranks[rank].node / block]; };
    if (std::ranges::any_of(plan.domains[domain].ranks, is_kept)) domains.push_back(domain);
  }
  return domains;
}

std::vector<int> NodeKinds::odd_domains(const Plan& plan) const {
  const auto kinds = mapped(
      plan.domains, [&](const Domain& domain) { return kinds_[plan.ranks[domain.ranks.front()].node]; });
  // If one kind has the majority, it is the median.
  std::vector<std::uint64_t> ranked = kinds;
  const auto median = ranked.begin() + std::ssize(ranked) / 2;
  std::ranges::nth_element(ranked, median);
  std::vector<int> odd;
  for (int domain = 0; domain < std::ssize(kinds); ++domain) {
    if (kinds[domain] != *median) odd.push_back(domain);
  }
  return odd;
}

}  // namespace collsim::detail
