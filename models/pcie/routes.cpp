#include "models/pcie/routes.hpp"

#include "models/pcie/links.hpp"

namespace collsim::detail {

void PcieRoutes::add_uplink(VertexId id, LinkList& links) {
  const PcieModel model(parameters_, graph_.spec());
  const Vertex& vertex = graph_.vertex(id);
  // A NIC without a PCI address hides its slot; take one that suits its ports.
  const Uplink uplink = vertex.is_virtual ? Uplink{.generation = 6} : vertex.wired_uplink;
  LinkInfo link{.kind = ResourceKind::Pcie,
                .where = "uplink of " + vertex.name,
                .node = 0,
                .from = id,
                .to = vertex.parent,
                .nominal = model.line_rate(uplink),
                .role = LinkRole::Uplink,
                .device = vertex.name};
  const auto add = [&](Bandwidth rate) {
    link.capacity = rate / vertex.slowdown;
    return links.add_pair(link);
  };
  uplinks_[id] = add(model.dma_rate(uplink));
  if (vertex.kind == Vertex::Kind::Gpu) kernel_uplinks_[id] = add(model.kernel_rate(uplink));
  if (graph_.vertex(vertex.parent).kind == Vertex::Kind::Cpu && !uplink.c2c)
    root_ports_.try_emplace(id, graph_, id, uplink, parameters_, links);
}

Duration PcieRoutes::hop_latency() const { return PcieModel(parameters_, graph_.spec()).hop_latency(); }

void PcieRoutes::walk(Segment& segment, VertexId from, VertexId to, bool between_devices) const {
  const std::vector<VertexId> path = graph_.host_path(from, to);
  for (std::size_t i = 1; i < path.size(); ++i) {
    const Vertex& here = graph_.vertex(path[i - 1]);
    const Vertex& next = graph_.vertex(path[i]);
    if (here.kind == Vertex::Kind::Cpu && next.kind == Vertex::Kind::Cpu) {
      cpus_.add_crossing(segment, here, next, between_devices);
      continue;
    }
    const bool up = here.parent == path[i];
    const VertexId lower = up ? path[i - 1] : path[i];
    const auto direction = [&](const LinkPair& pair) { return sim::LinkUse{up ? pair.out : pair.in}; };
    segment.links.push_back(direction(uplinks_.at(lower)));
    if (between_devices && root_ports_.contains(lower))
      segment.links.push_back(direction(root_ports_.at(lower).peer_traffic()));
    if (next.kind == Vertex::Kind::PcieSwitch)
      segment.latency += PcieModel(parameters_, graph_.spec()).switch_latency();
    if (next.kind == Vertex::Kind::Cpu) segment.latency += root_complex_latency(parameters_);
  }
}

void PcieRoutes::walk_between_devices(Segment& segment, VertexId from, VertexId to) const {
  if (!passes_cpu(graph_, from, to)) {
    walk(segment, from, to, true);
    return;
  }
  walk(segment, from, graph_.cpu_of(from), true);
  walk(segment, graph_.cpu_of(from), to, true);
}

void PcieRoutes::add_requests(Segment& segment, VertexId device, VertexId target, bool writes,
                              float repeats) const {
  const bool by_kernel = graph_.vertex(device).kind == Vertex::Kind::Gpu;
  const bool ordered = by_kernel || !relaxed_ordering();
  const bool to_memory = graph_.vertex(target).kind == Vertex::Kind::Cpu;
  if (to_memory) {
    cpus_.add_memory_access(segment, graph_, {device, target, writes, ordered, repeats});
  } else if (!passes_cpu(graph_, device, target)) {
    return;
  }
  const auto port = root_ports_.find(graph_.root_port_of(device));
  if (port == root_ports_.end()) return;
  const bool far = graph_.vertex(device).socket != graph_.vertex(target).socket;
  const bool posted = writes && (by_kernel || relaxed_ordering());
  port->second.add_requests(segment, parameters_, {by_kernel, to_memory, far && !posted, repeats});
}

Segment PcieRoutes::peer_to_peer(VertexId from, VertexId to) const {
  Segment segment{{{kernel_uplinks_.at(from).out}}, hop_latency(), true};
  walk_between_devices(segment, from, to);
  add_requests(segment, from, to, true);
  segment.links.push_back({kernel_uplinks_.at(to).in});
  return segment;
}

Segment PcieRoutes::store_to_host(VertexId gpu, VertexId owner) const {
  const VertexId cpu = graph_.cpu_of(owner);
  Segment segment{{{kernel_uplinks_.at(gpu).out}}, hop_latency(), !graph_.vertex(gpu).uplink.c2c};
  walk(segment, gpu, cpu, false);
  add_requests(segment, gpu, cpu, true);
  return segment;
}

void PcieRoutes::load_from_host(Segment& segment, VertexId gpu, Protocol protocol) const {
  const PcieModel model(parameters_, graph_.spec());
  const VertexId cpu = graph_.cpu_of(gpu);
  segment.latency += model.hop_latency();
  const auto switches = static_cast<int>(graph_.host_path(cpu, gpu).size()) - 2;
  segment.load_latency = model.load_latency(switches);
  walk(segment, cpu, gpu, false);
  add_requests(segment, gpu, cpu, false, static_cast<float>(model.loads_per_line(protocol)));
  segment.links.push_back({kernel_uplinks_.at(gpu).in});
}

Segment PcieRoutes::through_host_memory(VertexId from, VertexId to, Protocol protocol) const {
  Segment segment = store_to_host(from, to);
  load_from_host(segment, to, protocol);
  return segment;
}

void PcieRoutes::add_read_by_nic(Segment& segment, VertexId gpu, VertexId nic, bool gdr) const {
  const VertexId source = gdr ? gpu : graph_.cpu_of(gpu);
  // ACS redirects a read's request, but its data only if that must keep its order.
  if (gdr && !relaxed_ordering())
    walk_between_devices(segment, gpu, nic);
  else
    walk(segment, source, nic, gdr);
  add_requests(segment, nic, source, false);
}

void PcieRoutes::add_write_by_nic(Segment& segment, VertexId nic, VertexId gpu, bool gdr,
                                  Protocol protocol) const {
  if (gdr) {
    walk_between_devices(segment, nic, gpu);
    add_requests(segment, nic, gpu, true);
    return;
  }
  walk(segment, nic, graph_.cpu_of(gpu), false);
  add_requests(segment, nic, graph_.cpu_of(gpu), true);
  load_from_host(segment, gpu, protocol);
}

bool passes_cpu(const NodeGraph& graph, VertexId a, VertexId b) {
  if (graph.root_port_of(a) != graph.root_port_of(b)) return true;
  // Only the port by which a packet enters the switch that would turn it round can redirect it.
  while (!graph.is_below(b, graph.vertex(a).parent)) a = graph.vertex(a).parent;
  return graph.vertex(a).acs;
}

}  // namespace collsim::detail
