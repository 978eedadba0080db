#pragma once

#include <memory>
#include <vector>

#include "models/infiniband/sharp.hpp"
#include "topology/fabric/fabric.hpp"
#include "transport/node_links.hpp"

namespace collsim::detail {

/// A queue pair whose way between the switches ECMP chose, and its share of a flow's bytes.
struct HashedPath {
  PortRef from;
  PortRef to;
  float weight = 1;
};

/// Every link of the wired cluster under one set of parameters: node after node, then the fabric's, then
/// SHARP's.
class ClusterLinks {
 public:
  /// `network` may differ from the fabric's kind, where NCCL falls back to sockets.
  ClusterLinks(const Cluster& cluster, const Parameters& parameters, FabricSpec::Kind network);

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] FabricSpec::Kind network() const { return network_; }
  [[nodiscard]] const Fabric& fabric() const { return *fabric_; }
  [[nodiscard]] int node_class(int node) const { return node_classes_[node]; }
  [[nodiscard]] const NodeLinks& node(int node) const { return classes_[node_classes_[node]]; }

  [[nodiscard]] sim::LinkId first_link(int node) const { return first_links_[node]; }
  [[nodiscard]] sim::LinkId fabric_link(int link) const { return first_links_.back() + link; }
  [[nodiscard]] SharpTrees sharp_trees() const { return {*fabric_, fabric_link(0)}; }
  [[nodiscard]] const std::shared_ptr<const std::vector<Bandwidth>>& capacities() const {
    return capacities_;
  }
  [[nodiscard]] LinkInfo info(sim::LinkId link) const;

 private:
  Parameters parameters_;
  FabricSpec::Kind network_;
  std::shared_ptr<const Fabric> fabric_;
  std::vector<NodeLinks> classes_;
  std::vector<int> node_classes_;
  std::vector<sim::LinkId> first_links_;
  std::shared_ptr<const std::vector<Bandwidth>> capacities_;
};

}  // namespace collsim::detail
