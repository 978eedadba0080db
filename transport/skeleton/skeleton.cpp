#include "transport/skeleton/skeleton.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>

#include "core/mapped.hpp"
#include "transport/skeleton/fabric_loads.hpp"
#include "transport/skeleton/tree_paths.hpp"

namespace collsim::detail {
namespace {

/// Fewer domains are built sooner than searched.
constexpr std::size_t kLeastDomains = 16;
/// So many edges give a ring's mean hop within a fraction of a percent.
constexpr std::size_t kSampledEdges = 64;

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

bool is_large(const Schedule* schedule) {
  return schedule != nullptr && schedule->plan().domains.size() >= kLeastDomains;
}

/// Schedules of different kinds would keep different nodes, and so never meet on them.
Joining common_joining(const std::vector<const Schedule*>& schedules) {
  std::optional<Joining> common;
  for (const Schedule* schedule : schedules) {
    if (!is_large(schedule)) continue;
    if (common && common != schedule->joining()) return Joining::Unique;
    common = schedule->joining();
  }
  return common.value_or(Joining::Unique);
}

/// Whether every domain meets its peers in the same pattern: they are of one size, and in the order of their
/// nodes.
bool is_regular(const Plan& plan) {
  const auto differs = [&](const Domain& domain) {
    return domain.ranks.size() != plan.domains.front().ranks.size();
  };
  return std::ranges::none_of(plan.domains, differs) && std::ranges::is_sorted(plan.ranks, {}, &GpuRef::node);
}

/// None if most domains matter.
std::optional<KeptDomains> if_few(KeptDomains kept, const Plan& plan) {
  if (2 * std::max(kept[0].size(), kept[1].size()) > plan.domains.size()) return std::nullopt;
  return kept;
}

}  // namespace

const NodeKinds& SkeletonFinder::kinds() { return kinds_ ? *kinds_ : kinds_.emplace(cluster_links_, plans_); }

void SkeletonFinder::keep_alike(const std::vector<const Schedule*>& schedules, bool may_approximate,
                                Skeleton& skeleton) {
  const Fabric::Repeats repeats = cluster_links_.fabric().repeats();
  const bool all_pairs = common_joining(schedules) == Joining::AllPairs;
  if (repeats.nodes == 0 || (all_pairs && !repeats.with_paths)) return;
  const bool exact = !all_pairs || std::ranges::all_of(plans_, is_regular);
  if (!exact && !may_approximate) return;
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    if (!is_large(schedules[index])) continue;
    skeleton.domains[index] = if_few({kinds().representatives(plans_[index], repeats.nodes)}, plans_[index]);
    if (skeleton.domains[index]) skeleton.exact = exact;
  }
}

void SkeletonFinder::keep_deciding(const std::vector<const Schedule*>& schedules, Skeleton& skeleton) {
  FabricLoads loads(cluster_links_);
  std::map<std::size_t, Router> routers;
  std::vector<std::vector<sim::LinkId>> crossed(schedules.size());
  for (std::size_t index = 0; index < schedules.size(); ++index) {
    if (!is_large(schedules[index])) continue;
    const Schedule& schedule = *schedules[index];
    crossed[index] =
        loads.add(schedule, routers.try_emplace(index, cluster_links_, schedule, false).first->second);
  }
  for (const std::vector<sim::LinkId>& links : crossed) loads.follow_busiest(links);
  for (auto& [index, router] : routers) {
    const Schedule& schedule = *schedules[index];
    KeptDomains kept = loads.users_of_followed(schedule, router, crossed[index]);
    if (schedule.joining() == Joining::Trees) {
      const std::vector<int> odd = kinds().odd_domains(schedule.plan());
      for (std::vector<int>& of_tree : kept) of_tree.insert(of_tree.end(), odd.begin(), odd.end());
      skeleton.domains[index] = if_few(domains_on_critical_paths(schedule, router, kept), schedule.plan());
    } else {
      const std::vector<int> sample =
          sample_with_senders(schedule, kinds().representatives(schedule.plan(), 1));
      std::set<int> all(kept[0].begin(), kept[0].end());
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
  const Joining joining = common_joining(schedules);
  const bool alike = joining == Joining::Switches || joining == Joining::AllPairs;
  const auto [found, is_new] = found_.try_emplace(mapped(schedules, [&](const Schedule* schedule) {
    const Shape shape = schedule != nullptr ? schedule->shape() : Shape();
    return std::tuple(shape.collective, shape.algorithm, alike ? 0 : shape.channels);
  }));
  Skeleton& skeleton = found->second;
  if (!is_new) return skeleton;
  skeleton.domains.resize(schedules.size());
  // A jam at one node or cable can pause any other communicator, so no node stands for the rest unless all
  // are alike.
  const bool uniform = cluster_links_.node_classes() == 1 && cluster_links_.fabric().repeats().with_paths;
  if (cluster_links_.pause_buffer() && schedules.size() > 1 && !uniform) return skeleton;
  if (alike) keep_alike(schedules, may_approximate, skeleton);
  if (!alike && joining != Joining::Unique && may_approximate) keep_deciding(schedules, skeleton);
  return skeleton;
}

}  // namespace collsim::detail
