// Bonded ports: one RDMA device, such as mlx5_bond_0, over two cables.
#pragma once

#include "spec/scenario.hpp"

namespace collsim::detail {

bool has_bond(const NodeSpec& node);

/// NCCL sees the rate of one member, and a queue pair stays on one member. This gives each bond of the node
/// the rate that the job's queue pairs reach, and says so in `notes`.
Scenario with_bonds_as_used(Scenario scenario, Notes& notes);

}  // namespace collsim::detail
