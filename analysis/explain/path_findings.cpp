#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/explain/devices.hpp"
#include "analysis/explain/findings.hpp"
#include "planner/wiring.hpp"

namespace collsim::detail {
namespace {

/// What the rings do at one node. Whether a connection is direct depends on distance, not on the algorithm.
struct Detours {
  std::set<VertexId> staged_nics;
  std::set<VertexId> nics_on_other_socket;
  bool shared_memory = false;
};

Detours detours_at(const Plan& plan, const NodeLoad& load) {
  Detours detours;
  const auto note_end = [&](const NetEnd& end) {
    if (end.node != load.node) return;
    const VertexId nic = load.graph.nic_with_port(plan.net_devices[end.device].ports.front());
    const VertexId gpu = load.graph.gpu(plan.ranks[end.buffer_rank].gpu);
    if (nic == kNoVertex || !load.is_used(nic)) return;
    if (!end.gdr) detours.staged_nics.insert(nic);
    if (load.graph.vertex(nic).socket != load.graph.vertex(gpu).socket)
      detours.nics_on_other_socket.insert(nic);
  };
  for (int channel = 0; channel < plan.coll_channels && plan.size() > 1; ++channel) {
    const std::vector<Rank> ring = ring_order(plan, channel);
    for (std::size_t at = 0; at < ring.size(); ++at) {
      const Rank from = ring[at];
      const Rank to = ring[(at + 1) % ring.size()];
      if (plan.ranks[from].node != load.node && plan.ranks[to].node != load.node) continue;
      const Connection hop = connection(plan, Algorithm::Ring, channel, from, to);
      detours.shared_memory = detours.shared_memory || hop.transport == Connection::Transport::SharedMemory;
      if (hop.transport != Connection::Transport::Network) continue;
      note_end(hop.send);
      note_end(hop.receive);
    }
  }
  return detours;
}

std::string nics_in_words(const NodeGraph& graph, const std::set<VertexId>& nics) {
  std::vector<std::string> names;
  names.reserve(nics.size());
  for (const VertexId nic : nics) names.push_back(device_label(graph.vertex(nic)));
  return in_words(names);
}

std::string staging_sentence(const Simulator& simulator, const NodeLoad& load,
                             const std::set<VertexId>& nics) {
  if (simulator.plans().front().sockets)
    return "NCCL uses TCP sockets, so the CPU copies all network traffic.";
  const NodeGraph& seen = simulator.cluster().seen_node(load.node);
  const bool unavailable = std::ranges::any_of(seen.vertices(), [&](const Vertex& vertex) {
    if (vertex.kind == Vertex::Kind::Gpu) return !vertex.gdr;
    return std::ranges::any_of(vertex.ports, [&](const NetPort& port) {
      return !port.gdr && nics.contains(load.graph.nic_with_port(port.number));
    });
  });
  const std::string names = nics_in_words(load.graph, nics);
  if (unavailable)
    return fmt::format("GPUDirect RDMA is off, so the traffic of {} goes through host memory.", names);
  return fmt::format(
      "NCCL does not use GPUDirect RDMA for {}: the GPU is further away than NCCL_NET_GDR_LEVEL allows, so "
      "the traffic goes through host memory.",
      names);
}

std::optional<std::string> island_sentence(const Scenario& scenario, const NodeLoad& load) {
  const auto islands = nvlink_islands(load.graph, scenario.job.devices);
  if (islands.size() < 2 || islands[0].size() < 2 || load.accounting.bottleneck.kind == ResourceKind::Nic)
    return std::nullopt;
  std::vector<int> outside;
  for (std::size_t at = 1; at < islands.size(); ++at)
    outside.insert(outside.end(), islands[at].begin(), islands[at].end());
  std::ranges::sort(outside);
  return fmt::format(
      "NVLink joins {} to each other but not to {}. Every ring must visit all of them, so no ring order "
      "avoids the PCIe hop.",
      gpus_in_words(islands[0]), gpus_in_words(outside));
}

}  // namespace

Notes path_findings(const Simulator& simulator, const NodeLoad& load) {
  const Scenario& scenario = simulator.scenario();
  Notes notes;
  const ResourceKind limit = load.accounting.bottleneck.kind;
  if (limit == ResourceKind::Latency && !simulator.plans().front().sockets) return notes;
  if (const auto sentence = island_sentence(scenario, load)) notes.conclude("nvlink-islands", *sentence);

  const Detours detours = detours_at(simulator.plans().front(), load);
  if (!detours.nics_on_other_socket.empty()) {
    notes.conclude(
        "nic-on-other-socket",
        fmt::format("Traffic reaches {} from a GPU on the other socket, over the link between the CPUs.",
                    nics_in_words(load.graph, detours.nics_on_other_socket)));
  }
  if (!detours.staged_nics.empty())
    notes.conclude("staged", staging_sentence(simulator, load, detours.staged_nics));
  if (detours.shared_memory) {
    notes.conclude("shared-memory",
                   fmt::format("Some GPUs exchange data through host memory, because {}.",
                               load.graph.spec().p2p ? "NCCL does not use P2P between them" : "P2P is off"));
  }
  if (load.graph.spec().acs && !load.links(ResourceKind::Pcie).empty()) {
    notes.conclude("acs-on",
                   "ACS is on: PCIe peer traffic goes up to the CPU and back, which NCCL cannot see.");
  }
  if (scenario.advertised && *scenario.advertised != scenario.node) {
    notes.conclude("advertised-topology",
                   "NCCL plans on an advertised topology that differs from the wiring.");
  }
  return notes;
}

}  // namespace collsim::detail
