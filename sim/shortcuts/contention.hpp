// Who shares which link with whom: the part of the fast engine that does not depend on the size.
#pragma once

#include <vector>

#include "sim/flow_graph.hpp"

namespace collsim::detail::sim {

/// Costs are microseconds per byte, as floats: there is one set per flow, and millions of flows.
struct FlowCost {
  /// With every link to itself.
  float alone = 0;
  /// Beside the flows that start equally many hops into the schedule.
  float lockstep = 0;
  /// Beside every flow that ever uses its links.
  float shared = 0;
  /// Copies of what the graph holds, which save two look-ups per flow and size.
  float latency = 0;
  PaceId pace = 0;
};

/// A link that may set the pace, with its users merged by group and depth.
struct BusyLink {
  struct User {
    int group = 0;
    double weight = 0;
    std::vector<FlowId> flows;
  };
  Bandwidth capacity;
  /// Microseconds to move one byte of every user.
  double cost = 0;
  std::vector<User> users;
};

struct Contention {
  std::vector<FlowCost> flows;
  std::vector<BusyLink> busy_links;
  /// Per group, the cost of its busiest link.
  std::vector<double> worst_link_cost;
};

Contention analyse_contention(const FlowGraph& graph);

}  // namespace collsim::detail::sim
