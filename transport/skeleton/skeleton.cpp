#include "transport/skeleton/skeleton.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "core/hash.hpp"
#include "transport/skeleton/fabric_loads.hpp"
#include "transport/skeleton/tree_paths.hpp"

namespace collsim::detail {
namespace {

/// Fewer domains are built sooner than searched.
constexpr std::size_t kLeastDomains = 16;
/// So many edges give a ring's mean hop within a fraction of a percent.
constexpr std::size_t kSampledEdges = 64;

/// Those that are not wired and filled as most are.
std::vector<int> odd_domains(const ClusterLinks& cluster_links, const Plan& plan) {
  std::vector<std::uint64_t> kinds(plan.domains.size());
  for (Rank rank = 0; rank < plan.size(); ++rank) {
    const GpuRef gpu = plan.ranks[rank];
    kinds[plan.domain_of_rank[rank]] += hash_of({pack(cluster_links.node_class(gpu.node), gpu.gpu)});
  }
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

/// The `core`, the root's domain and an even sample of the others, each with those that send to it.
std::vector<int> sample_with_senders(const Schedule& schedule, const std::vector<int>& core) {
  const Plan& plan = schedule.plan();
  const auto domains = static_cast<int>(plan.domains.size());
  std::vector<DomainEdge> edges;
  schedule.add_edges(0, 0, edges);
  std::vector<bool> receives(domains);
  receives[plan.domain_of_rank[schedule.shape().root]] = true;
  for (const int domain : core) receives[domain] = true;
  // Steps of the golden ratio favour no place on a leaf, as those of a power of two would.
  for (std::size_t index = 1; index <= kSampledEdges / edges.size(); ++index)
    receives[std::llround(static_cast<double>(index) * std::numbers::phi * domains) % domains] = true;

  std::vector<int> kept;
  for (int domain = 0; domain < domains; ++domain) {
    edges.clear();
    schedule.add_edges(0, domain, edges);
    const auto reaches_core = [&](const DomainEdge& edge) { return receives[plan.domain_of_rank[edge.to]]; };
    if (receives[domain] || std::ranges::any_of(edges, reaches_core)) kept.push_back(domain);
  }
  return kept;
}

bool has_edges(const Schedule* schedule) {
  using enum Joining;
  if (schedule == nullptr || schedule->plan().domains.size() < kLeastDomains) return false;
  return schedule->joining() == Trees || schedule->joining() == Peers || schedule->joining() == Chain;
}

/// None if most domains matter.
std::optional<KeptDomains> if_few(KeptDomains kept, const Plan& plan) {
  if (2 * std::max(kept[0].size(), kept[1].size()) > plan.domains.size()) return std::nullopt;
  return kept;
}

}  // namespace

const NodeKinds& SkeletonFinder::kinds() { return kinds_ ? *kinds_ : kinds_.emplace(cluster_links_, plans_); }

std::optional<KeptDomains> SkeletonFinder::alike_domains(const Schedule& schedule) {
  const Fabric::Repeats repeats = cluster_links_.fabric().repeats();
  const bool alike = schedule.joining() == Joining::Switches ||
                     (schedule.joining() == Joining::AllPairs && repeats.with_paths);
  if (!alike || repeats.nodes == 0 || schedule.plan().domains.size() < kLeastDomains) return std::nullopt;
  return if_few({kinds().representatives(schedule.plan(), repeats.nodes)}, schedule.plan());
}

void SkeletonFinder::approximate(const std::vector<const Schedule*>& schedules, Skeleton& skeleton) {
  FabricLoads loads(cluster_links_);
  std::map<std::size_t, Router> routers;
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    if (!has_edges(schedules[index])) continue;
    const Schedule& schedule = *schedules[index];
    loads.add(schedule, routers.try_emplace(index, cluster_links_, schedule, false).first->second);
  }
  for (auto& [index, router] : routers) {
    const Schedule& schedule = *schedules[index];
    std::vector<int> kept = loads.users_of_busiest(schedule, router);
    if (schedule.joining() == Joining::Trees) {
      std::ranges::copy(odd_domains(cluster_links_, schedule.plan()), std::back_inserter(kept));
      skeleton.domains[index] = if_few(domains_on_critical_paths(schedule, router, kept), schedule.plan());
    } else {
      const std::vector<int> sample =
          sample_with_senders(schedule, kinds().representatives(schedule.plan(), 1));
      std::set<int> all(kept.begin(), kept.end());
      all.insert(sample.begin(), sample.end());
      skeleton.domains[index] = if_few({std::vector(all.begin(), all.end())}, schedule.plan());
    }
    skeleton.exact = skeleton.exact && !skeleton.domains[index];
  }
  if (skeleton.exact) return;
  for (auto& [index, router] : routers) loads.remove(*schedules[index], router, skeleton.domains[index]);
  skeleton.background = loads.remaining();
}

const Skeleton& SkeletonFinder::find(const std::vector<const Schedule*>& schedules, bool may_approximate) {
  std::vector<std::tuple<Collective, Algorithm, int>> key;
  for (const Schedule* schedule : schedules) {
    const Shape shape = schedule != nullptr ? schedule->shape() : Shape();
    key.emplace_back(shape.collective, shape.algorithm, has_edges(schedule) ? shape.channels : 0);
    // An approximate skeleton can only be estimated, and batches of sends only replayed.
    may_approximate =
        may_approximate && (!is_point_to_point(shape.collective) || shape.collective == Collective::SendRecv);
  }
  const auto [found, is_new] = found_.try_emplace(std::move(key));
  Skeleton& skeleton = found->second;
  if (!is_new) return skeleton;
  for (const Schedule* schedule : schedules)
    skeleton.domains.push_back(schedule != nullptr ? alike_domains(*schedule) : std::nullopt);
  if (may_approximate) approximate(schedules, skeleton);
  return skeleton;
}

}  // namespace collsim::detail
