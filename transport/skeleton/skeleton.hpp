// The few domains of a large job that decide its time. Only those get flows.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "algorithms/schedule.hpp"
#include "transport/cluster_links.hpp"
#include "transport/skeleton/node_kinds.hpp"

namespace collsim::detail {

struct Skeleton {
  /// Per communicator. One that keeps all its domains has none.
  std::vector<std::optional<KeptDomains>> domains;
  /// What the other domains put on the links between switches, by their numbers in ClusterLinks.
  std::vector<sim::LinkUse> background;
  /// Each domain that is left out moves in lockstep with one that is kept, so a replay loses nothing.
  bool exact = true;
};

/// It remembers what it has found, since a skeleton holds for all sizes and protocols.
class SkeletonFinder {
 public:
  SkeletonFinder(const ClusterLinks& cluster_links, const std::vector<Plan>& plans)
      : cluster_links_(cluster_links), plans_(plans) {}

  /// `schedules` has one per plan, or null. Unless it `may_approximate`, the skeleton is exact.
  const Skeleton& find(const std::vector<const Schedule*>& schedules, bool may_approximate);

 private:
  const NodeKinds& kinds();
  /// A few domains of each kind.
  void keep_alike(const std::vector<const Schedule*>& schedules, bool may_approximate, Skeleton& skeleton);
  /// Those through which the critical path may run.
  void keep_deciding(const std::vector<const Schedule*>& schedules, Skeleton& skeleton);

  const ClusterLinks& cluster_links_;
  const std::vector<Plan>& plans_;
  std::optional<NodeKinds> kinds_;
  std::map<std::vector<std::tuple<Collective, Algorithm, int>>, Skeleton> found_;
};

}  // namespace collsim::detail
