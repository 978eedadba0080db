#pragma once

#include <memory>
#include <optional>
#include <span>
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
/// SHARP's. Nodes of one class share their list, so its size hardly grows with the cluster's.
class ClusterLinks {
 public:
  /// `network` may differ from the fabric's kind, where NCCL falls back to sockets.
  ClusterLinks(const Cluster& cluster, const Parameters& parameters, FabricSpec::Kind network);

  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  [[nodiscard]] FabricSpec::Kind network() const { return network_; }
  [[nodiscard]] const Fabric& fabric() const { return *fabric_; }
  [[nodiscard]] int nodes() const { return static_cast<int>(node_classes_.size()); }
  [[nodiscard]] std::size_t node_classes() const { return classes_.size(); }
  [[nodiscard]] int node_class(int node) const { return node_classes_[node]; }
  [[nodiscard]] const NodeLinks& node(int node) const { return classes_[node_classes_[node]]; }

  [[nodiscard]] sim::LinkId first_link(int node) const { return node * links_per_node_; }
  [[nodiscard]] sim::LinkId fabric_link(int link) const { return first_link(nodes()) + link; }
  [[nodiscard]] SharpTrees sharp_trees() const { return {*fabric_, fabric_link(0)}; }
  /// Above every link's number. A node with fewer links than others leaves some numbers unused.
  [[nodiscard]] std::size_t count() const {
    return fabric_link(0) + fabric_capacities_.size() + tree_capacities_.size() * node_classes_.size();
  }
  [[nodiscard]] Bandwidth capacity(sim::LinkId link) const;
  /// As its node's class has it. Null for a link outside the nodes.
  [[nodiscard]] const LinkInfo* in_node(sim::LinkId link) const;
  [[nodiscard]] LinkInfo info(sim::LinkId link) const;

  /// Set if the fabric is lossless without congestion control.
  [[nodiscard]] std::optional<Duration> pause_buffer() const { return pause_buffer_; }
  /// Appends the hops of one connection from its sending port on. `path` runs from one node's memory to the
  /// other's.
  void add_feeds(std::span<const sim::LinkUse> path, std::vector<sim::Feed>& feeds) const;

 private:
  Parameters parameters_;
  FabricSpec::Kind network_;
  std::shared_ptr<const Fabric> fabric_;
  std::vector<NodeLinks> classes_;
  std::vector<int> node_classes_;
  sim::LinkId links_per_node_ = 1;
  std::vector<Bandwidth> fabric_capacities_;
  std::vector<Bandwidth> tree_capacities_;
  std::optional<Duration> pause_buffer_;
};

}  // namespace collsim::detail
