// What the edges between domains put on the links between switches, without building their flows.
#pragma once

#include <cstdint>
#include <vector>

#include "algorithms/schedule.hpp"
#include "transport/router.hpp"

namespace collsim::detail {

class FabricLoads {
 public:
  explicit FabricLoads(const ClusterLinks& cluster_links);

  /// Adds all the schedule's domains.
  void add(const Schedule& schedule, Router& router);
  /// The schedule's domains that send over the busiest links.
  [[nodiscard]] std::vector<int> users_of_busiest(const Schedule& schedule, Router& router);
  /// Takes away those that have flows of their own, or all.
  void remove(const Schedule& schedule, Router& router, const std::optional<KeptDomains>& kept);
  [[nodiscard]] std::vector<sim::LinkUse> remaining() const;

 private:
  struct Tally {
    double weight = 0;
    /// A bit for each user's domain, modulo a prime, which spares most of the search for them.
    std::uint64_t users = 0;
  };

  const std::vector<sim::LinkUse>& uses_of(const Schedule& schedule, Router& router, int channel, int domain);
  Tally& tally(sim::LinkId link) { return tallies_[link - cluster_links_.fabric_link(0)]; }

  const ClusterLinks& cluster_links_;
  std::vector<Tally> tallies_;
  std::vector<DomainEdge> edges_;
  std::vector<sim::LinkUse> uses_;
};

}  // namespace collsim::detail
