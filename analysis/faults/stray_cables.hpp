// Cables that were plugged into the leaf of another rail.
#pragma once

#include <vector>

#include "spec/switch_graph.hpp"

namespace collsim::detail {

using HostCables = std::vector<SwitchGraph::HostCable>;
/// By host and NIC.
using CablesByNic = std::vector<std::vector<HostCables>>;

struct StrayCable {
  int host = 0;
  std::size_t nic = 0;
  /// Its place among that NIC's cables.
  std::size_t cable = 0;
  /// Where its neighbours have theirs.
  int due_leaf = 0;
};

/// A leaf is on the rail of each NIC that two thirds of its nodes have there, so a fabric without rails has
/// no stray cables. `nodes` are indices of `cables`.
std::vector<StrayCable> stray_cables(const CablesByNic& cables, const std::vector<int>& nodes);

}  // namespace collsim::detail
