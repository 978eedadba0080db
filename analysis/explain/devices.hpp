// Devices in the user's names.
#pragma once

#include <string>
#include <vector>

#include "core/text.hpp"
#include "topology/node_graph.hpp"

namespace collsim::detail {

/// "gpu3", "switch inner" or "nic2 (mlx5_6)".
std::string device_label(const Vertex& vertex);
std::string gpus_in_words(const std::vector<int>& numbers);
/// The groups of `devices` that NVLink joins among themselves, largest first.
std::vector<std::vector<int>> nvlink_islands(const NodeGraph& graph, const std::vector<int>& devices);

}  // namespace collsim::detail
