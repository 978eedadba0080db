// A fat tree, computed rather than stored.
#pragma once

#include "topology/fabric/fabric.hpp"

namespace collsim::detail {

/// Switches have 40 ports in a fat tree of InfiniBand up to HDR, and 64 otherwise.
int usual_radix(const FabricSpec& fabric, const PortRates& ports);

/// A leaf serves one rail of a block of nodes, or all their ports (top of rack). Oversubscription thins the
/// leaves' uplinks. When the leaves outnumber a spine's ports they form pods under a non-blocking third
/// level. Adaptive routing and spraying make one link of a leaf's uplinks, and one of a pod's.
class FatTree final : public Fabric {
 public:
  FatTree(const FabricSpec& fabric, int nodes, const PortRates& ports);
  explicit FatTree(const Cluster& cluster)
      : FatTree(cluster.fabric, cluster.nodes(), fastest_ports(cluster)) {}

  [[nodiscard]] bool by_rail() const { return layout_ == FabricSpec::Layout::Rail; }
  [[nodiscard]] int radix() const { return radix_; }
  [[nodiscard]] int leaves() const { return leaves_; }
  [[nodiscard]] int leaves_per_pod() const { return leaves_per_pod_; }
  /// Of a full leaf.
  [[nodiscard]] Bandwidth downlink_rate(int leaf) const;
  [[nodiscard]] int levels() const { return pods_ > 1 ? 3 : (leaves_ > 1 ? 2 : 1); }
  [[nodiscard]] int leaf(PortRef port) const override;
  [[nodiscard]] std::string leaf_name(int leaf) const override;
  [[nodiscard]] int meeting_level(PortRef a, PortRef b) const override;
  [[nodiscard]] bool hashes() const override { return routing_ == FabricSpec::Routing::Ecmp; }
  [[nodiscard]] Repeats repeats() const override;
  void add_path(PortRef from, PortRef to, std::uint64_t queue_pair,
                std::vector<FabricUse>& links) const override;
  int add_aggregation_tree(std::span<const PortRef> members, std::vector<FabricUse>& links) const override;
  [[nodiscard]] int link_count() const override { return leaf_link_count() + core_link_count(); }
  [[nodiscard]] Bandwidth line_rate(int link) const override;
  [[nodiscard]] std::string link_name(int link) const override;
  [[nodiscard]] LinkEnds ends(int link) const override;
  [[nodiscard]] std::string describe() const override;

 private:
  [[nodiscard]] int pod(int leaf) const { return leaf / leaves_per_pod_; }
  [[nodiscard]] int leaf_link_count() const { return 2 * leaves_ * uplinks_; }
  [[nodiscard]] int core_link_count() const { return 2 * pods_ * uplinks_ * core_links_; }
  [[nodiscard]] int leaf_link(int leaf, int uplink) const { return 2 * (leaf * uplinks_ + uplink); }

  FabricSpec::Layout layout_;
  FabricSpec::Routing routing_;
  bool spreads_;
  std::uint64_t seed_;
  double oversubscription_;
  int radix_ = 0;
  int nodes_per_leaf_ = 1;
  int leaves_ = 0;
  /// Modelled links per leaf: none where they cannot hold anything back.
  int uplinks_ = 0;
  /// The same per spine.
  int core_links_ = 0;
  int leaves_per_pod_ = 1;
  int pods_ = 1;
};

}  // namespace collsim::detail
