#include "transport/node_links.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "models/gpu/memory.hpp"
#include "models/infiniband/nic.hpp"

namespace collsim::detail {

NodeLinks::NodeLinks(const NodeGraph& graph, const Parameters& parameters, FabricSpec::Kind network)
    : graph_(graph), pcie_(graph, parameters) {
  const NicModel nic(parameters, network);
  for (VertexId id = 0; id < std::ssize(graph.vertices()); ++id) {
    for (const NetPort& port : graph.vertex(id).ports)
      ports_[port.number] = links_.add_pair(nic.port_link(graph, id, port));
    if (graph.vertex(id).parent != kNoVertex) pcie_.add_uplink(id, links_);
  }
  nvlink_.add_links(graph, parameters, links_);
  pcie_.add_sockets(links_);
  for (const int gpu : gpu_numbers(graph.spec())) {
    memories_[graph.gpu(gpu)] = links_.add(memory_link(parameters, graph, graph.gpu(gpu)));
    slowdowns_.resize(std::max<std::size_t>(slowdowns_.size(), gpu + 1), 1);
    slowdowns_[gpu] = graph.vertex(graph.gpu(gpu)).slowdown;
  }
}

VertexId NodeLinks::gpu_vertex(int gpu) const {
  const VertexId id = graph_.gpu(gpu);
  if (id == kNoVertex)
    throw Error("/advertised", fmt::format("NCCL would use gpu{}, which the node does not have", gpu));
  return id;
}

VertexId NodeLinks::nic_vertex(int port) const {
  const VertexId id = graph_.nic_with_port(port);
  if (id == kNoVertex)
    throw Error("/advertised", fmt::format("NCCL would use nic{}, which the node does not have", port));
  return id;
}

const SwitchPort& NodeLinks::switch_port(int gpu) const {
  const SwitchPort* port = nvlink_.switch_port(gpu);
  if (port == nullptr) {
    throw Error("/advertised",
                fmt::format("NCCL would use the NVSwitch from gpu{}, which is not wired to one", gpu));
  }
  return *port;
}

Segment NodeLinks::peer_to_peer(int from, int to, bool nvlink) const {
  const VertexId source = gpu_vertex(from);
  const VertexId target = gpu_vertex(to);
  const auto over_nvlink = nvlink ? nvlink_.between(from, to) : std::nullopt;
  return over_nvlink ? *over_nvlink : pcie_.peer_to_peer(source, target);
}

Segment NodeLinks::through_host_memory(int from, int to, Protocol protocol) const {
  const VertexId source = gpu_vertex(from);
  return pcie_.through_host_memory(source, gpu_vertex(to), protocol);
}

Segment NodeLinks::store_to_host(int gpu, int owner) const {
  const VertexId source = gpu_vertex(gpu);
  return pcie_.store_to_host(source, gpu_vertex(owner));
}

Segment NodeLinks::to_network(int gpu, int port, bool gdr) const {
  const VertexId nic = nic_vertex(port);
  Segment segment;
  pcie_.add_read_by_nic(segment, gpu_vertex(gpu), nic, gdr);
  segment.links.push_back({ports_.at(port).out});
  return segment;
}

Segment NodeLinks::from_network(int gpu, int port, bool gdr, Protocol protocol) const {
  const VertexId nic = nic_vertex(port);
  Segment segment{{{ports_.at(port).in}}};
  pcie_.add_write_by_nic(segment, nic, gpu_vertex(gpu), gdr, protocol);
  return segment;
}

}  // namespace collsim::detail
