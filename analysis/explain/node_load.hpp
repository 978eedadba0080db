#pragma once

#include <vector>

#include "predict/simulator.hpp"

namespace collsim::detail {

/// One operation's link accounting, seen from the node that limits it, or else the first.
struct NodeLoad {
  NodeLoad(const Simulator& simulator, Operation operation);

  /// The bottleneck's entry in the accounting; null where thread blocks or latency are the limit.
  [[nodiscard]] const LinkLoad* limiting_link() const;
  /// How many of the node's links, or of its GPUs' thread blocks, are the limit alike.
  [[nodiscard]] int equal_limits() const;
  /// This node's links of one kind, busiest first.
  [[nodiscard]] std::vector<LinkLoad> links(ResourceKind kind) const;
  /// Whether traffic passes the vertex.
  [[nodiscard]] bool is_used(VertexId id) const;
  /// The ports of the NICs that carry traffic, by rising number.
  [[nodiscard]] std::vector<NetPort> used_ports() const;
  /// Of the busiest link between switches; 0 if none that could hold anything back carries traffic.
  [[nodiscard]] double spine_utilization() const;

  Row row;
  Accounting accounting;
  int node = 0;
  NodeGraph graph;

 private:
  NodeLoad(const Simulator& simulator, std::pair<Row, Accounting> result);
};

}  // namespace collsim::detail
