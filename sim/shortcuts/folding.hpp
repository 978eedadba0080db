// Flows that nothing tells apart move in lockstep, so one can stand for all. This is exact.
//
// Flows fall into classes F and links into classes L, such that the members of a class have the same pace or
// capacity, and neighbours of the same classes: an equitable partition. The folded graph has one flow for
// each F and one link for each L. With l any link of L, the weight is
//
//   w(F, L) = sum over f in F of w(f, l).
//
// Take a ring of twelve flows in which every third link is slow. It folds to a ring of three flows, which
// runs as many steps as before. If two such rings share their links, they fold to the same three with
// weight 2.
#pragma once

#include <span>
#include <vector>

#include "sim/flow_graph.hpp"

namespace collsim::detail::sim {

/// A graph that replays as the original does, with one flow for each class of equal flows, and only the links
/// that their users can fill.
struct Folding {
  FlowGraph graph;
  /// By the original's group, the one that stands for it.
  std::vector<int> group_of;

  [[nodiscard]] GraphWork folded(const GraphWork& works) const;
};

/// By group, a number that only groups with equal work share.
std::vector<int> kinds_of_work(const GraphWork& works);

/// For any work of these kinds.
Folding fold(const FlowGraph& graph, std::span<const int> kinds);

}  // namespace collsim::detail::sim
