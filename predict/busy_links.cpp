#include "predict/busy_links.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace collsim::detail {

/// A wire can have several limits, such as one for kernels and one for DMA. The tightest stands for it.
std::vector<sim::LinkId> list_busy_links(const ClusterLinks& cluster_links,
                                         const std::vector<double>& carried, Duration time,
                                         Accounting& accounting) {
  constexpr std::size_t kBusiestAnywhere = 16;
  const auto utilization = [&](sim::LinkId link) {
    return carried[link] / cluster_links.capacity(link).bytes_per_us() / time.us();
  };
  std::vector<std::pair<std::int64_t, sim::LinkId>> ranked;
  for (sim::LinkId link = 0; link < carried.size(); ++link) {
    if (carried[link] > 0) ranked.emplace_back(-std::llround(utilization(link) * 1e6), link);
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<sim::LinkId> listed;
  std::set<std::tuple<int, VertexId, VertexId>> wires;
  const int hot_node = ranked.empty() ? 0 : std::max(0, cluster_links.info(ranked.front().second).node);
  bool has_fabric = false;
  for (const auto& entry : ranked) {
    const sim::LinkId link = entry.second;
    const auto on_node = [&](int node) {
      return link >= cluster_links.first_link(node) && link < cluster_links.first_link(node + 1);
    };
    const bool leads_fabric = link >= cluster_links.fabric_link(0) &&
                              link < cluster_links.fabric_link(cluster_links.fabric().link_count()) &&
                              !std::exchange(has_fabric, true);
    if (listed.size() >= kBusiestAnywhere && !on_node(0) && !on_node(hot_node) && !leads_fabric) continue;
    const LinkInfo info = cluster_links.info(link);
    if (info.node >= 0 && !wires.emplace(info.node, info.from, info.to).second) continue;
    listed.push_back(link);
    accounting.links.push_back(
        {.link = info, .carried = Bytes(std::llround(carried[link])), .utilization = utilization(link)});
  }
  return listed;
}

}  // namespace collsim::detail
