#include "transport/skeleton/fabric_loads.hpp"

#include <algorithm>

#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kFollowedLinks = 2;
/// A prime, since the domains that send between leaves are multiples of powers of two.
constexpr int kUserBits = 61;
/// What is left of a load below this is rounding.
constexpr double kNoWeight = 1e-6;

std::uint64_t bit_of(int domain) { return std::uint64_t{1} << (domain % kUserBits); }

}  // namespace

FabricLoads::FabricLoads(const ClusterLinks& cluster_links)
    : cluster_links_(cluster_links), tallies_(cluster_links.fabric().link_count()) {}

const std::vector<sim::LinkUse>& FabricLoads::uses_of(const Schedule& schedule, Router& router, int channel,
                                                      int domain) {
  edges_.clear();
  uses_.clear();
  schedule.add_edges(channel, domain, edges_);
  for (const DomainEdge& edge : edges_) router.add_fabric_links(edge, channel, uses_);
  return uses_;
}

void FabricLoads::add(const Schedule& schedule, Router& router) {
  if (tallies_.empty()) return;
  const auto domains = static_cast<int>(schedule.plan().domains.size());
  // Heads keep their NICs on every channel, so an edge that crosses no link on one crosses none on the
  // others.
  const bool same_ports = traits_of(schedule.shape().algorithm).nic_load == NicLoad::AllChannels;
  std::array<std::vector<bool>, 2> skipped{std::vector<bool>(domains), std::vector<bool>(domains)};
  for (int channel = 0; channel < schedule.shape().channels; ++channel) {
    throw_if_stopped();
    std::vector<bool>& skips = skipped.at(schedule.tree_of(channel));
    for (int domain = 0; domain < domains; ++domain) {
      if (skips[domain]) continue;
      const std::vector<sim::LinkUse>& uses = uses_of(schedule, router, channel, domain);
      skips[domain] = same_ports && uses.empty();
      for (const sim::LinkUse& use : uses) {
        tally(use.link).weight += use.weight;
        tally(use.link).users |= bit_of(domain);
      }
    }
  }
}

std::vector<int> FabricLoads::users_of_busiest(const Schedule& schedule, Router& router) {
  std::vector<std::pair<Bandwidth, sim::LinkId>> shares;
  for (const sim::LinkUse& load : remaining())
    shares.emplace_back(cluster_links_.capacity(load.link) / load.weight, load.link);
  const auto followed = shares.begin() + static_cast<std::ptrdiff_t>(std::min(kFollowedLinks, shares.size()));
  std::ranges::partial_sort(shares, followed);

  std::vector<int> users;
  for (auto busy = shares.begin(); busy != followed; ++busy) {
    for (int domain = 0; domain < std::ssize(schedule.plan().domains); ++domain) {
      if ((tally(busy->second).users & bit_of(domain)) == 0) continue;
      for (int channel = 0; channel < schedule.shape().channels; ++channel) {
        const std::vector<sim::LinkUse>& uses = uses_of(schedule, router, channel, domain);
        if (std::ranges::count(uses, busy->second, &sim::LinkUse::link) > 0) users.push_back(domain);
      }
    }
  }
  return users;
}

void FabricLoads::remove(const Schedule& schedule, Router& router, const std::optional<KeptDomains>& kept) {
  for (int channel = 0; channel < schedule.shape().channels && !tallies_.empty(); ++channel) {
    for (const int domain : kept ? kept->at(schedule.tree_of(channel)) : schedule.domains_on(channel)) {
      for (const sim::LinkUse& use : uses_of(schedule, router, channel, domain))
        tally(use.link).weight -= use.weight;
    }
  }
}

std::vector<sim::LinkUse> FabricLoads::remaining() const {
  std::vector<sim::LinkUse> loads;
  for (int link = 0; link < std::ssize(tallies_); ++link) {
    if (tallies_[link].weight > kNoWeight)
      loads.push_back({cluster_links_.fabric_link(link), static_cast<float>(tallies_[link].weight)});
  }
  return loads;
}

}  // namespace collsim::detail
