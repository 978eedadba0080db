#include "transport/skeleton/fabric_loads.hpp"

#include <algorithm>
#include <utility>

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

std::vector<sim::LinkId> FabricLoads::add(const Schedule& schedule, Router& router) {
  std::vector<sim::LinkId> crossed;
  if (tallies_.empty()) return crossed;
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
        Tally& link = tally(use.link);
        link.weight += use.weight;
        link.users |= bit_of(domain);
        if (std::exchange(link.last_user, &schedule) != &schedule) crossed.push_back(use.link);
      }
    }
  }
  return crossed;
}

void FabricLoads::follow_busiest(std::vector<sim::LinkId> links) {
  const auto followed = links.begin() + static_cast<std::ptrdiff_t>(std::min(kFollowedLinks, links.size()));
  std::ranges::partial_sort(links, followed, {}, [&](sim::LinkId link) {
    return std::pair(cluster_links_.capacity(link) / tally(link).weight, link);
  });
  std::for_each(links.begin(), followed, [&](sim::LinkId link) { tally(link).followed = true; });
}

KeptDomains FabricLoads::users_of_followed(const Schedule& schedule, Router& router,
                                           const std::vector<sim::LinkId>& links) {
  std::uint64_t candidates = 0;
  for (const sim::LinkId link : links) candidates |= tally(link).followed ? tally(link).users : 0;
  const auto is_followed = [&](const sim::LinkUse& use) { return tally(use.link).followed; };
  KeptDomains users;
  for (int domain = 0; domain < std::ssize(schedule.plan().domains); ++domain) {
    for (int channel = 0; channel < schedule.shape().channels && (candidates & bit_of(domain)) != 0;
         ++channel) {
      std::vector<int>& of_tree = users.at(schedule.tree_of(channel));
      if (!of_tree.empty() && of_tree.back() == domain) continue;
      if (std::ranges::any_of(uses_of(schedule, router, channel, domain), is_followed))
        of_tree.push_back(domain);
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
