#include "predict/limiting_link.hpp"

#include <algorithm>

namespace collsim::detail {
namespace {

/// Null if there is none.
const LinkInfo* full_uplink_above_idle_nic(const std::vector<LinkLoad>& links,
                                           const ClusterLinks& cluster_links) {
  const LinkInfo& busiest = links.front().link;
  const auto node_uses = [&](const auto& matches) {
    return std::ranges::any_of(
        links, [&](const LinkLoad& load) { return load.link.node == busiest.node && matches(load.link); });
  };
  // Only NVLink lets a further channel avoid a GPU's own full uplink.
  const bool has_way_round = busiest.kind == ResourceKind::Pcie &&
                             node_uses([](auto& link) { return link.kind == ResourceKind::Nvlink; });
  if (busiest.kind != ResourceKind::Nic && !has_way_round) return nullptr;

  const NodeGraph& graph = cluster_links.node(busiest.node).graph();
  const auto holds_busy_and_idle_nic = [&](VertexId top) {
    bool busy = false;
    bool idle = false;
    for (VertexId id = 0; id < std::ssize(graph.vertices()); ++id) {
      if (graph.vertex(id).kind != Vertex::Kind::Nic || !graph.is_below(id, top)) continue;
      (node_uses([&](auto& link) { return link.from == id || link.to == id; }) ? busy : idle) = true;
    }
    return busy && idle;
  };
  for (const LinkLoad& load : links) {
    if (load.utilization < kAboutAsFull * links.front().utilization) break;
    const LinkInfo& link = load.link;
    if (link.node == busiest.node && link.kind == ResourceKind::Pcie &&
        holds_busy_and_idle_nic(std::max(link.from, link.to)))
      return &link;
  }
  return nullptr;
}

}  // namespace

const LinkInfo& limiting_link(const std::vector<LinkLoad>& links, const ClusterLinks& cluster_links) {
  constexpr double kAsFull = 0.95;
  if (const LinkInfo* uplink = full_uplink_above_idle_nic(links, cluster_links)) return *uplink;
  const LinkLoad& busiest = links.front();
  const auto port = std::ranges::find_if(links, [&](const LinkLoad& load) {
    return load.link.kind == ResourceKind::Nic && load.link.node == busiest.link.node &&
           load.utilization >= kAsFull * busiest.utilization;
  });
  return busiest.link.kind == ResourceKind::Pcie && port != links.end() ? port->link : busiest.link;
}

}  // namespace collsim::detail
