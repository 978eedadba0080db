#include "topology/node_graph.hpp"

#include <algorithm>
#include <array>
#include <boost/graph/adjacency_list.hpp>
#include <cassert>
#include <map>
#include <set>

#include "spec/acs.hpp"
#include "spec/faults.hpp"
#include "spec/numa.hpp"
#include "spec/pci_ids.hpp"

namespace collsim {
using namespace detail;

namespace {

constexpr Uplink kWidestUplink{6, 32};

/// Broadcom's gen4 and gen5 switches show up as two levels, but carry full rate between all ports.
bool is_inner_broadcom_level(const Vertex& outer, const Vertex& inner) {
  constexpr std::uint64_t kGen4 = 0x1000c0101000a;
  constexpr std::uint64_t kGen5Outer = 0x1000c03010000;
  constexpr std::uint64_t kGen5Inner = 0x1000c03010001;
  const std::pair ids(outer.pci_id >> 12U, inner.pci_id >> 12U);
  return ids == std::pair(kGen4, kGen4) || ids == std::pair(kGen5Outer, kGen5Inner);
}

/// QEMU's switch reports the speed of the old chip that it imitates. The real path suits the devices below.
Uplink real_uplink(const Item& item) {
  Uplink link = item.link;
  if (item.pci_id >> 32U != kQemuSwitchId) return link;
  for_each_below(item.children, [&](const Item& below) {
    link = {std::max(link.generation, below.link.generation), std::max(link.lanes, below.link.lanes)};
  });
  return link;
}

}  // namespace

struct NodeGraph::Graph {
  /// An edge is the link from a device to its parent, a link between CPUs, or a bundle of NVLinks.
  struct Link {
    int nvlinks = 0;
  };

  Graph(const NodeSpec& healthy, const std::vector<Fault>& faults)
      : spec(with_faults(with_stated_numa(healthy), faults)) {
    for_each_item(spec, [&](const Item& item) {
      if (item.kind == Item::Kind::Numa) numa_ids.insert(item.number);
    });
    for (std::size_t socket = 0; socket < spec.sockets.size(); ++socket) {
      add_socket(static_cast<int>(socket), faults);
    }
    for (const auto& bundle : spec.nvlinks) add_nvlinks(bundle);
  }

  VertexId add(Vertex vertex) {
    const auto id = static_cast<VertexId>(boost::add_vertex(links));
    const int index = counts.at(static_cast<std::size_t>(vertex.kind))++;
    if (vertex.kind != Vertex::Kind::Gpu) vertex.number = index;
    if (vertex.parent != kNoVertex) boost::add_edge(id, vertex.parent, Link{}, links);
    vertices.push_back(std::move(vertex));
    return id;
  }

  VertexId add_cpu(int socket, int numa_id) {
    const VertexId id = add({.name = "cpu" + std::to_string(numa_id), .socket = socket, .numa_id = numa_id});
    for (VertexId other = 0; other < id; ++other) {
      if (vertices[other].kind == Vertex::Kind::Cpu) boost::add_edge(id, other, Link{}, links);
    }
    return id;
  }

  /// What hangs off a socket outside any NUMA domain gets a domain of its own.
  void add_socket(int socket, const std::vector<Fault>& faults) {
    const auto add_own_domain = [&] {
      int numa_id = socket;
      while (!numa_ids.insert(numa_id).second) ++numa_id;
      return add_cpu(socket, numa_id);
    };
    VertexId own = spec.sockets[socket].empty() ? add_own_domain() : kNoVertex;
    for (const Item& item : spec.sockets[socket]) {
      if (item.kind == Item::Kind::Numa) {
        const VertexId domain = add_cpu(socket, item.number);
        for (const Item& child : item.children) add_device(child, domain, faults);
      } else {
        if (own == kNoVertex) own = add_own_domain();
        add_device(item, own, faults);
      }
    }
  }

  void add_device(const Item& item, VertexId parent, const std::vector<Fault>& faults) {
    if (item.kind == Item::Kind::Slot) return;
    Vertex vertex{.kind = Vertex::Kind::PcieSwitch,
                  .number = item.number,
                  .socket = vertices[parent].socket,
                  .parent = parent,
                  .uplink = item.link,
                  .ports = item.ports,
                  .bus_id = item.bus_id,
                  .pci_id = item.pci_id,
                  .is_virtual = item.is_virtual,
                  .gdr = item.gdr && spec.gdr,
                  .acs = acs_by_port ? item.acs : spec.acs};
    vertex.inside_parent =
        !vertices[parent].inside_parent && is_inner_broadcom_level(vertices[parent], vertex);
    vertex.wired_uplink = vertex.inside_parent ? kWidestUplink : real_uplink(item);
    for (const auto& fault : faults) {
      if (!is_device(item, fault.device)) continue;
      vertex.slowdown = fault.slowdown.value_or(vertex.slowdown);
      if (fault.link || fault.slowdown) vertex.wired_uplink = item.link;
    }
    if (item.kind == Item::Kind::Gpu) {
      vertex.kind = Vertex::Kind::Gpu;
      vertex.name = "gpu" + std::to_string(item.number);
      gpus[item.number] = add(std::move(vertex));
    } else if (item.kind == Item::Kind::Nic) {
      add_nic(std::move(vertex));
    } else {
      const VertexId id = add(std::move(vertex));
      const std::string& label = switch_label(item);
      vertices[id].name = "switch " + (label.empty() ? "#" + std::to_string(vertices[id].number) : label);
      for (const Item& child : item.children) add_device(child, id, faults);
    }
  }

  void add_nic(Vertex vertex) {
    vertex.kind = Vertex::Kind::Nic;
    vertex.name = vertex.ports.front().name;
    for (auto& port : vertex.ports) {
      port.gdr = port.gdr && spec.gdr;
      if (!port.guid) port.guid = default_guid(vertex.ports.front().number);
      ports[port.number] = static_cast<VertexId>(vertices.size());
    }
    add(std::move(vertex));
  }

  void add_nvlinks(const NvlinkBundle& bundle) {
    const bool to_switch = bundle.peer == NvlinkBundle::kSwitch;
    if (to_switch && nvswitch == kNoVertex)
      nvswitch = add({.kind = Vertex::Kind::NvSwitch, .name = "nvswitch"});
    boost::add_edge(gpus.at(bundle.gpu), to_switch ? nvswitch : gpus.at(bundle.peer), Link{bundle.count},
                    links);
  }

  [[nodiscard]] std::vector<VertexId> path_to_cpu(VertexId id) const {
    std::vector<VertexId> path;
    for (; id != kNoVertex; id = vertices[id].parent) path.push_back(id);
    return path;
  }

  NodeSpec spec;
  bool acs_by_port = has_acs_by_port(spec);
  std::vector<Vertex> vertices;
  boost::adjacency_list<boost::vecS, boost::vecS, boost::undirectedS, boost::no_property, Link> links;
  std::map<int, VertexId> gpus;
  std::map<int, VertexId> ports;
  VertexId nvswitch = kNoVertex;
  std::set<int> numa_ids;
  std::array<int, 5> counts{};
};

NodeGraph::NodeGraph(const NodeSpec& spec, const std::vector<Fault>& faults)
    : graph_(std::make_shared<const Graph>(spec, faults)) {}

const NodeSpec& NodeGraph::spec() const { return graph_->spec; }

const std::vector<Vertex>& NodeGraph::vertices() const { return graph_->vertices; }

VertexId NodeGraph::gpu(int number) const {
  const auto found = graph_->gpus.find(number);
  return found == graph_->gpus.end() ? kNoVertex : found->second;
}

VertexId NodeGraph::nic_with_port(int port_number) const {
  const auto found = graph_->ports.find(port_number);
  return found == graph_->ports.end() ? kNoVertex : found->second;
}

VertexId NodeGraph::nvswitch() const { return graph_->nvswitch; }

VertexId NodeGraph::cpu_of(VertexId id) const {
  while (vertex(id).parent != kNoVertex) id = vertex(id).parent;
  return id;
}

VertexId NodeGraph::root_port_of(VertexId device) const {
  while (vertex(vertex(device).parent).kind != Vertex::Kind::Cpu) device = vertex(device).parent;
  return device;
}

bool NodeGraph::is_below(VertexId id, VertexId ancestor) const {
  while (id != kNoVertex && id != ancestor) id = vertex(id).parent;
  return id == ancestor;
}

int NodeGraph::nvlinks(VertexId a, VertexId b) const {
  if (a == kNoVertex || b == kNoVertex) return 0;
  const auto [edge, exists] = boost::edge(a, b, graph_->links);
  return exists ? graph_->links[edge].nvlinks : 0;
}

std::vector<VertexId> NodeGraph::host_path(VertexId a, VertexId b) const {
  assert(a != kNoVertex && b != kNoVertex);
  std::vector<VertexId> up = graph_->path_to_cpu(a);
  std::vector<VertexId> down = graph_->path_to_cpu(b);
  // Of the ancestors that both share, only the lowest is on the way.
  VertexId turn = kNoVertex;
  for (; !up.empty() && !down.empty() && up.back() == down.back(); down.pop_back()) {
    turn = up.back();
    up.pop_back();
  }
  if (turn != kNoVertex) up.push_back(turn);
  up.insert(up.end(), down.rbegin(), down.rend());
  return up;
}

}  // namespace collsim
