// The ways across a node's PCIe tree. Each device and switch has one uplink, which everything below it
// shares: that is why two NICs under one Gen4 x16 switch reach a GPU elsewhere at 24 GB/s together, and not
// at 48.
#pragma once

#include <map>

#include "core/vocabulary.hpp"
#include "models/pcie/cpu.hpp"
#include "models/pcie/root_port.hpp"

namespace collsim::detail {

class PcieRoutes {
 public:
  PcieRoutes(NodeGraph graph, Parameters parameters)
      : graph_(std::move(graph)), parameters_(std::move(parameters)) {}

  /// To be called for every vertex with a parent, and then once for the sockets.
  void add_uplink(VertexId id, LinkList& links);
  void add_sockets(LinkList& links) { cpus_ = CpuLinks(graph_, parameters_, links); }

  /// A kernel's stores into another GPU.
  [[nodiscard]] Segment peer_to_peer(VertexId from, VertexId to) const;
  /// The same through a buffer in host memory, which NCCL puts beside the receiver, whose kernel loads it.
  [[nodiscard]] Segment through_host_memory(VertexId from, VertexId to, Protocol protocol) const;
  /// A kernel's stores into the host memory beside `owner`.
  [[nodiscard]] Segment store_to_host(VertexId gpu, VertexId owner) const;
  /// A NIC reads a GPU's memory or, without GPUDirect RDMA, the host memory beside it.
  void add_read_by_nic(Segment& segment, VertexId gpu, VertexId nic, bool gdr) const;
  void add_write_by_nic(Segment& segment, VertexId nic, VertexId gpu, bool gdr, Protocol protocol) const;

 private:
  /// The links that the bytes cross. `between_devices`: neither end is memory.
  void walk(Segment& segment, VertexId from, VertexId to, bool between_devices) const;
  void walk_between_devices(Segment& segment, VertexId from, VertexId to) const;
  /// The cost of `device`'s requests to `target`, a device or a Cpu's memory, where they reach the CPU.
  void add_requests(Segment& segment, VertexId device, VertexId target, bool writes, float repeats = 1) const;
  void load_from_host(Segment& segment, VertexId gpu, Protocol protocol) const;
  [[nodiscard]] bool relaxed_ordering() const { return graph_.spec().bios.relaxed_ordering.value_or(true); }
  [[nodiscard]] Duration hop_latency() const;

  NodeGraph graph_;
  Parameters parameters_;
  /// By the vertex below. One wire has a limit for all packets, and one for a kernel's.
  std::map<VertexId, LinkPair> uplinks_, kernel_uplinks_;
  std::map<VertexId, RootPort> root_ports_;
  CpuLinks cpus_;
};

/// Whether traffic from the device `a` to `b` reaches a CPU. ACS sends it there even between neighbours.
bool passes_cpu(const NodeGraph& graph, VertexId a, VertexId b);

}  // namespace collsim::detail
