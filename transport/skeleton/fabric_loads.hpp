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

  /// Adds all the schedule's domains, and returns the links that they cross.
  std::vector<sim::LinkId> add(const Schedule& schedule, Router& router);
  /// Once all schedules are added: marks the two busiest of one's `links`.
  void follow_busiest(std::vector<sim::LinkId> links);
  /// The domains that send over a marked link, by their tree. `links` are the schedule's.
  [[nodiscard]] KeptDomains users_of_followed(const Schedule& schedule, Router& router,
                                              const std::vector<sim::LinkId>& links);
  /// Takes away those that have flows of their own, or all.
  void remove(const Schedule& schedule, Router& router, const std::optional<KeptDomains>& kept);
  [[nodiscard]] std::vector<sim::LinkUse> remaining() const;

 private:
  struct Tally {
    double weight = 0;
    /// A bit for each user's domain, modulo a prime, which spares most of the search for them.
    std::uint64_t users = 0;
    const Schedule* last_user = nullptr;
    bool followed = false;
  };

  const std::vector<sim::LinkUse>& uses_of(const Schedule& schedule, Router& router, int channel, int domain);
  Tally& tally(sim::LinkId link) { return tallies_[link - cluster_links_.fabric_link(0)]; }

  const ClusterLinks& cluster_links_;
  std::vector<Tally> tallies_;
  std::vector<DomainEdge> edges_;
  std::vector<sim::LinkUse> uses_;
};

}  // namespace collsim::detail
