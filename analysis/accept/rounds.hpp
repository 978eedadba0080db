// Which nodes run together, so that runs at the same time share no link.
#pragma once

#include <vector>

#include "spec/scenario.hpp"

namespace collsim::detail {

using NodeList = std::vector<int>;
/// The runs of one round have no node in common.
using Rounds = std::vector<std::vector<NodeList>>;

/// The nodes below each leaf switch, or below each set of leaves that serves the same nodes' rails.
std::vector<NodeList> nodes_by_leaf(const Scenario& system);

/// Whether the NICs of the job's nodes are on several leaves, which a spine joins.
bool rails_meet_at_spine(const Scenario& system);

/// Of two or more leaves, the larger half at least, each with equally many of its nodes.
std::vector<NodeList> cut_to_usual_size(std::vector<NodeList> leaves);

Rounds each_node_alone(int nodes);
/// Every node with two neighbours of its leaf, which is enough to tell a bad node from its partner.
Rounds pairs_within(std::vector<NodeList> leaves);
/// Every leaf's nodes with those of two other leaves.
Rounds pairs_of_leaves(const std::vector<NodeList>& leaves);
Rounds all_nodes_together(int nodes);

}  // namespace collsim::detail
