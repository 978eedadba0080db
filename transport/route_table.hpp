#pragma once

#include <vector>

#include "sim/flow_graph.hpp"

namespace collsim {

/// Adds routes to a graph, each distinct one once. That saves memory, and lets equal channels be recognised.
class RouteTable {
 public:
  explicit RouteTable(sim::FlowGraph& graph) : graph_(graph), slots_(1024) {}

  /// Sums the weights of links that repeat. A `unique` route is not looked up.
  sim::RouteId add(std::vector<sim::LinkUse>& links, const sim::Pace& pace, bool unique);

 private:
  struct Slot {
    /// Of the links as they were given and the pace; never 0 in a used slot.
    std::uint64_t hash = 0;
    sim::RouteId route = 0;
  };

  Slot& slot_for(std::uint64_t hash);

  sim::FlowGraph& graph_;
  std::vector<Slot> slots_;
  std::size_t used_ = 0;
};

}  // namespace collsim
