#include "analysis/faults/stray_cables.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace collsim::detail {
namespace {

class LeafRails {
 public:
  LeafRails(const CablesByNic& cables, const std::vector<int>& nodes) : cables_(cables) {
    for (const int node : nodes) {
      for (std::size_t nic = 0; nic < cables[node].size(); ++nic) {
        for (const SwitchGraph::HostCable& cable : cables[node][nic]) {
          nodes_below_[cable.to.index].insert(node);
          ++counts_[{cable.to.index, nic}];
        }
      }
    }
  }

  [[nodiscard]] bool is_rare(int leaf, std::size_t nic) const {
    return 3 * counts_.at({leaf, nic}) <= nodes_below_.at(leaf).size();
  }

  /// The leaf that this NIC has in the nodes with which the node shares a rail, unless it has that one too.
  [[nodiscard]] std::optional<int> due_leaf(int node, std::size_t nic) const {
    const auto leaf_of = [](const SwitchGraph::HostCable& cable) { return cable.to.index; };
    const std::optional<int> shared = first_leaf_on_rail(node);
    if (!shared) return std::nullopt;
    for (const int neighbour : nodes_below_.at(*shared)) {
      for (const SwitchGraph::HostCable& cable : cables_[neighbour][nic]) {
        const int leaf = leaf_of(cable);
        if (is_rail(leaf, nic) && std::ranges::count(cables_[node][nic], leaf, leaf_of) == 0) return leaf;
      }
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_rail(int leaf, std::size_t nic) const {
    const std::size_t count = counts_.at({leaf, nic});
    return count > 1 && 3 * count >= 2 * nodes_below_.at(leaf).size();
  }

  [[nodiscard]] std::optional<int> first_leaf_on_rail(int node) const {
    for (std::size_t nic = 0; nic < cables_[node].size(); ++nic) {
      for (const SwitchGraph::HostCable& cable : cables_[node][nic]) {
        if (is_rail(cable.to.index, nic)) return cable.to.index;
      }
    }
    return std::nullopt;
  }

  const CablesByNic& cables_;
  std::map<int, std::set<int>> nodes_below_;
  /// The cables of each leaf and NIC.
  std::map<std::pair<int, std::size_t>, std::size_t> counts_;
};

}  // namespace

std::vector<StrayCable> stray_cables(const CablesByNic& cables, const std::vector<int>& nodes) {
  const LeafRails rails(cables, nodes);
  std::vector<StrayCable> strays;
  for (const int node : nodes) {
    for (std::size_t nic = 0; nic < cables[node].size(); ++nic) {
      for (std::size_t cable = 0; cable < cables[node][nic].size(); ++cable) {
        if (!rails.is_rare(cables[node][nic][cable].to.index, nic)) continue;
        if (const auto due = rails.due_leaf(node, nic)) strays.push_back({node, nic, cable, *due});
      }
    }
  }
  return strays;
}

}  // namespace collsim::detail
