#pragma once

#include <cstdint>
#include <vector>

#include "planner/plan.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// Nodes are of one kind if they are wired alike, and have the same places in the same communicators.
class NodeKinds {
 public:
  NodeKinds(const ClusterLinks& cluster_links, const std::vector<Plan>& plans);

  /// The nodes fall into blocks of `block` consecutive ones. Returns the plan's domains that reach into the
  /// first two blocks of any kind, or into its last.
  [[nodiscard]] std::vector<int> representatives(const Plan& plan, int block) const;
  /// The plan's domains that are not of the kind that most are.
  [[nodiscard]] std::vector<int> odd_domains(const Plan& plan) const;

 private:
  std::vector<std::uint64_t> kinds_;
};

}  // namespace collsim::detail
