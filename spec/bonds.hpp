// Bonded ports: one RDMA device, such as mlx5_bond_0, over two cables. Its stated speed is that of one.
#pragma once

#include "spec/scenario.hpp"

namespace collsim::detail {

inline constexpr int kBondMembers = 2;

bool is_bond(const NetPort& port);
bool has_bond(const NodeSpec& node);

inline int members_of(const NetPort& port) { return is_bond(port) ? kBondMembers : 1; }

/// How many members' worth the job's connections reach.
double bond_members_used(const Job& job);

/// The node with each bond at the rate of this many members.
NodeSpec with_bond_members(NodeSpec node, double members);

/// Says what the job gets from the node's bonds, if it has any.
void note_bonds(const Scenario& scenario, Notes& notes);

}  // namespace collsim::detail
