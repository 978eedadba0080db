// The NICs that GPUs post to by themselves. NVSHMEM picks them by PCIe distance, and nothing relays over
// NVLink.
#pragma once

#include <vector>

#include "planner/plan.hpp"

namespace collsim::detail {

/// By rank, the N of each `nicN` that it uses. The plan must have several domains.
std::vector<std::vector<int>> nearest_ports(const Plan& plan);

/// Whether the NIC can work on the GPU's memory. Unlike NCCL, DeepEP does not ask how far apart they are.
bool has_gpudirect(const NodeGraph& node, int gpu, int port);

}  // namespace collsim::detail
