#include "models/pcie/cpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "spec/numa.hpp"

namespace collsim::detail {
namespace {

constexpr Handle<Duration> kRootLatency{.name = "cpu.root_latency",
                                        .meaning = "Passing the root complex or host memory",
                                        .priors = {0.3},
                                        .spread = 0.5};
constexpr Handle<Duration> kNumaLatency{.name = "cpu.numa_latency",
                                        .meaning = "Between two NUMA domains of one socket",
                                        .priors = {0.05},
                                        .spread = 0.5};
constexpr Handle<Duration> kSocketLatency{
    .name = "cpu.socket_latency", .meaning = "Between two sockets", .priors = {0.2}, .spread = 0.5};
constexpr CpuHandle<Bandwidth> kHostMemoryRate{
    .name = "cpu.{}.host_memory_rate",
    .meaning = "Devices' reads and writes of one socket's memory, together",
    .spread = 0.3,
    .source = "estimate: about 70% of the datasheet memory bandwidth"};
constexpr CpuHandle<Bandwidth> kInterleavedRate{
    .name = "cpu.{}.interleaved_rate",
    .meaning =
        "Ordered reads and writes of one quadrant's devices, together, with one NUMA domain per socket",
    .spread = 0.4,
    .source = "https://github.com/NVIDIA/nccl/issues/814"};
constexpr CpuHandle<Bandwidth> kQuadrantRate{
    .name = "cpu.{}.quadrant_rate",
    .meaning = "Devices' writes to the memory of their socket's other NUMA domains, all together",
    .spread = 0.3,
    .source = "estimate: one Infinity Fabric link, 32 bytes at 1.47 and 1.8 GHz"};
constexpr CpuHandle<Bandwidth> kSocketRate{
    .name = "cpu.{}.socket_rate",
    .meaning = "Device traffic from one socket to another",
    .spread = 0.35,
    .source = "estimate, after NCCL's ratings and the links' signalling rates"};
constexpr CpuHandle<double> kSocketPeerShare{
    .name = "cpu.{}.socket_peer_share",
    .meaning =
        "The share of the rate between sockets that device-to-device traffic gets, being spread over fewer "
        "links",
    .spread = 0.2,
    .source = "estimate, after https://github.com/NVIDIA/nccl/issues/2441",
    .maximum = 1};
constexpr CpuHandle<double> kQuadrantHopCost{
    .name = "cpu.{}.quadrant_hop_cost",
    .meaning = "What each hop between quadrants adds to the time of device-to-device traffic between sockets",
    .spread = 1,
    .source = "estimate: a hop's latency over that between sockets"};

LinkInfo cpu_link(LinkRole role, const std::string& where, VertexId from, VertexId to, Bandwidth rate) {
  return {ResourceKind::Cpu, where, 0, from, to, rate, rate, role};
}

std::vector<VertexId> vertices_that(const NodeGraph& graph, const auto& match) {
  std::vector<VertexId> found;
  for (VertexId id = 0; id < std::ssize(graph.vertices()); ++id) {
    if (match(graph.vertex(id))) found.push_back(id);
  }
  return found;
}

/// The Cpu vertices of each socket.
std::map<int, std::vector<VertexId>> domains_by_socket(const NodeGraph& graph) {
  std::map<int, std::vector<VertexId>> domains;
  for (const VertexId id : vertices_that(graph, [](const Vertex& v) { return v.kind == Vertex::Kind::Cpu; }))
    domains[graph.vertex(id).socket].push_back(id);
  return domains;
}

}  // namespace

void declare_cpu_parameters(ParameterTable& table) {
  table.add(kRootLatency, kNumaLatency, kSocketLatency, kHostMemoryRate, kInterleavedRate, kQuadrantRate,
            kSocketRate, kSocketPeerShare, kQuadrantHopCost);
}

bool interleaves_slowly(const NodeSpec& node) {
  return design_of(node.cpu).interleaves_slowly && numa_per_socket(node) == 1;
}

Duration root_complex_latency(const Parameters& parameters) { return kRootLatency.in(parameters); }

CpuLinks::CpuLinks(const NodeGraph& graph, const Parameters& parameters, LinkList& links)
    : numa_latency_(kNumaLatency.in(parameters)),
      socket_latency_(kSocketLatency.in(parameters)),
      domains_per_socket_(numa_per_socket(graph.spec())) {
  add_memory(graph, parameters, links);
  add_sockets(graph, parameters, links);
}

void CpuLinks::add_memory(const NodeGraph& graph, const Parameters& parameters, LinkList& links) {
  const CpuPart& part = graph.spec().cpu;
  for (const auto& [socket, domains] : domains_by_socket(graph)) {
    // A buffer's pages lie in one domain, which has its share of the memory channels.
    const auto shares = static_cast<double>(std::max<std::size_t>(domains_per_socket_, domains.size()));
    for (const VertexId cpu : domains) {
      const std::string& name = graph.vertex(cpu).name;
      LinkInfo memory = cpu_link(LinkRole::HostMemory,
                                 "host memory of " + (shares > 1 ? name : fmt::format("socket {}", socket)),
                                 cpu, cpu, kHostMemoryRate.in(parameters, part.family) / shares);
      memory.device = name;
      memory_[cpu] = links.add(memory);
    }
    if (interleaves_slowly(graph.spec())) add_quadrants(graph, domains.front(), parameters, links);
    if (!is_epyc(part) || domains.size() == 1) continue;
    between_quadrants_[socket] = links.add(cpu_link(
        LinkRole::BetweenNumaDomains, fmt::format("links between the NUMA domains of socket {}", socket),
        domains[0], domains[1], kQuadrantRate.in(parameters, design_of(part).name)));
  }
}

void CpuLinks::add_quadrants(const NodeGraph& graph, VertexId cpu, const Parameters& parameters,
                             LinkList& links) {
  const std::vector<VertexId> ports = vertices_that(graph, [&](const Vertex& v) { return v.parent == cpu; });
  const std::vector<VertexId> gpus =
      vertices_that(graph, [](const Vertex& v) { return v.kind == Vertex::Kind::Gpu; });
  std::vector<bool> has_gpu(ports.size());
  for (std::size_t i = 0; i < ports.size(); ++i)
    has_gpu[i] = std::ranges::any_of(gpus, [&](VertexId gpu) { return graph.is_below(gpu, ports[i]); });
  const std::vector<int> quadrants = deal_root_ports(has_gpu, kQuadrants);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (i > 0 && quadrants[i] == quadrants[i - 1]) {
      interleaved_[ports[i]] = interleaved_.at(ports[i - 1]);
      continue;
    }
    LinkInfo link = cpu_link(LinkRole::InterleavedMemory,
                             fmt::format("way from quadrant {} of socket {} to interleaved host memory",
                                         quadrants[i], graph.vertex(cpu).socket),
                             cpu, cpu, kInterleavedRate.in(parameters, design_of(graph.spec().cpu).name));
    link.device = graph.vertex(cpu).name;
    interleaved_[ports[i]] = links.add(link);
  }
}

void CpuLinks::add_sockets(const NodeGraph& graph, const Parameters& parameters, LinkList& links) {
  const CpuPart& part = graph.spec().cpu;
  const std::map<int, std::vector<VertexId>> sockets = domains_by_socket(graph);
  for (const auto& [socket, domains] : sockets) {
    for (unsigned i = 0; i < domains.size(); ++i) places_[graph.vertex(domains[i]).number] = i % kQuadrants;
    for (auto other = sockets.upper_bound(socket); other != sockets.end(); ++other) {
      const LinkPair pair = links.add_pair(cpu_link(
          LinkRole::BetweenSockets, fmt::format("link between sockets {} and {}", socket, other->first),
          domains.front(), other->second.front(), kSocketRate.in(parameters, part.family)));
      between_sockets_[{socket, other->first}] = pair.out;
      between_sockets_[{other->first, socket}] = pair.in;
    }
  }
  if (!is_epyc(part) || sockets.size() == 1) return;
  peer_cost_ = 1 / kSocketPeerShare.in(parameters, design_of(part).name);
  if (domains_per_socket_ > 1) hop_cost_ = kQuadrantHopCost.in(parameters, design_of(part).name);
}

void CpuLinks::add_crossing(Segment& segment, const Vertex& from, const Vertex& to,
                            bool between_devices) const {
  segment.latency += from.socket == to.socket ? numa_latency_ : socket_latency_;
  if (from.socket == to.socket) return;
  // The quadrants form a square, and each is wired to its like in the other socket.
  const int hops = std::popcount(places_.at(from.number) ^ places_.at(to.number));
  segment.links.push_back({between_sockets_.at({from.socket, to.socket}),
                           between_devices ? static_cast<float>(peer_cost_ * (1 + hop_cost_ * hops)) : 1});
}

void CpuLinks::add_memory_access(Segment& segment, const NodeGraph& graph, const MemoryAccess& access) const {
  segment.links.push_back({memory_.at(access.memory)});
  if (access.ordered && !interleaved_.empty())
    segment.links.push_back({interleaved_.at(graph.root_port_of(access.device)), access.repeats});
  const int socket = graph.vertex(access.memory).socket;
  const bool to_other_domain =
      graph.vertex(access.device).socket == socket && graph.cpu_of(access.device) != access.memory;
  if (access.writes && to_other_domain && between_quadrants_.contains(socket))
    segment.links.push_back({between_quadrants_.at(socket)});
}

}  // namespace collsim::detail
