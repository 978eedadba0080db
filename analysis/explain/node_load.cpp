#include "analysis/explain/node_load.hpp"

#include <algorithm>
#include <iterator>
#include <set>

namespace collsim::detail {
namespace {

/// Uplinks of which one lies above the other carry the same bytes, and do not share the work.
bool is_nested(const NodeGraph& graph, const LinkInfo& a, const LinkInfo& b) {
  const VertexId one = std::max(a.from, a.to);
  const VertexId other = std::max(b.from, b.to);
  return a.role == LinkRole::Uplink && one != other &&
         (graph.is_below(one, other) || graph.is_below(other, one));
}

}  // namespace

NodeLoad::NodeLoad(const Simulator& simulator, Operation operation)
    : NodeLoad(simulator, simulator.account(operation)) {}

NodeLoad::NodeLoad(const Simulator& simulator, std::pair<Row, Accounting> result)
    : row(result.first),
      accounting(std::move(result.second)),
      node(std::max(accounting.bottleneck.node, 0)),
      graph(simulator.cluster().wired_node(node)) {}

const LinkLoad* NodeLoad::limiting_link() const {
  const Bottleneck& limit = accounting.bottleneck;
  const auto found = std::ranges::find_if(accounting.links, [&](const LinkLoad& load) {
    return load.link.kind == limit.kind && load.link.node == limit.node && load.link.where == limit.where;
  });
  return found == accounting.links.end() ? nullptr : &*found;
}

int NodeLoad::equal_limits() const {
  constexpr double kAsBusy = 0.95;
  const LinkLoad* limit = limiting_link();
  // The vertex that is further from the CPU tells a GPU's uplink from a switch's.
  const auto kind_of = [&](const LinkInfo& link) {
    const VertexId lower = std::max(link.from, link.to);
    return std::pair(link.role, lower == kNoVertex ? Vertex::Kind::Cpu : graph.vertex(lower).kind);
  };
  std::set<std::string> equals;
  for (const LinkLoad& load : accounting.links) {
    const LinkInfo& link = load.link;
    if (limit != nullptr && link.node == limit->link.node && kind_of(link) == kind_of(limit->link) &&
        load.utilization >= kAsBusy * limit->utilization && !is_nested(graph, link, limit->link))
      equals.insert(link.where);
  }
  if (limit != nullptr || accounting.bottleneck.kind != ResourceKind::Gpu)
    return std::max(1, static_cast<int>(equals.size()));
  const auto working = std::ranges::count_if(graph.vertices(), [&](const Vertex& vertex) {
    return vertex.kind == Vertex::Kind::Gpu && is_used(graph.gpu(vertex.number));
  });
  const bool one_is_slow =
      std::ranges::any_of(graph.vertices(), [](const Vertex& each) { return each.slowdown > 1; });
  return one_is_slow ? 1 : std::max(1, static_cast<int>(working));
}

std::vector<LinkLoad> NodeLoad::links(ResourceKind kind) const {
  std::vector<LinkLoad> found;
  std::ranges::copy_if(accounting.links, std::back_inserter(found), [&](const LinkLoad& load) {
    return load.link.node == node && load.link.kind == kind;
  });
  return found;
}

bool NodeLoad::is_used(VertexId id) const {
  return std::ranges::any_of(accounting.links, [&](const LinkLoad& load) {
    return load.link.node == node && (load.link.from == id || load.link.to == id);
  });
}

double NodeLoad::spine_utilization() const {
  const auto busiest = std::ranges::find(accounting.links, LinkRole::BetweenSwitches,
                                         [](const LinkLoad& load) { return load.link.role; });
  return busiest == accounting.links.end() ? 0 : busiest->utilization;
}

std::vector<NetPort> NodeLoad::used_ports() const {
  std::vector<NetPort> ports = net_ports(graph.spec());
  std::erase_if(ports, [&](const NetPort& port) { return !is_used(graph.nic_with_port(port.number)); });
  return ports;
}

}  // namespace collsim::detail
