// The CPU between PCIe devices: its memory, its quadrants, and the links between its sockets.
#pragma once

#include <map>

#include "core/parameter_table.hpp"
#include "models/link_list.hpp"

namespace collsim::detail {

void declare_cpu_parameters(ParameterTable& table);

/// Whether consecutive lines of a buffer lie in different quadrants of a die that is slow at that.
bool interleaves_slowly(const NodeSpec& node);

/// Passing the root complex or host memory.
Duration root_complex_latency(const Parameters& parameters);

/// A device's use of host memory.
struct MemoryAccess {
  VertexId device = kNoVertex;
  /// The Cpu vertex whose memory it is.
  VertexId memory = kNoVertex;
  bool writes = false;
  /// Each request must take effect after the one before it, as a kernel's do.
  bool ordered = false;
  /// Requests per line of data.
  float repeats = 1;
};

/// The links inside and between a node's CPUs. A Xeon's mesh has no narrow place of its own.
class CpuLinks {
 public:
  CpuLinks() = default;
  CpuLinks(const NodeGraph& graph, const Parameters& parameters, LinkList& links);

  /// Between two Cpu vertices. `between_devices`: the bytes go to or come from a device, and not memory.
  void add_crossing(Segment& segment, const Vertex& from, const Vertex& to, bool between_devices) const;
  void add_memory_access(Segment& segment, const NodeGraph& graph, const MemoryAccess& access) const;

 private:
  void add_memory(const NodeGraph& graph, const Parameters& parameters, LinkList& links);
  void add_quadrants(const NodeGraph& graph, VertexId cpu, const Parameters& parameters, LinkList& links);
  void add_sockets(const NodeGraph& graph, const Parameters& parameters, LinkList& links);

  Duration numa_latency_;
  Duration socket_latency_;
  int domains_per_socket_ = 1;
  /// What a byte between devices takes of the link between sockets, and what each hop on a die adds to that.
  double peer_cost_ = 1;
  double hop_cost_ = 0;
  /// By a Cpu's number: where it is listed in its socket. That follows the bus order, which NUMA ids do not.
  std::map<int, unsigned> places_;
  /// By Cpu vertex.
  std::map<VertexId, sim::LinkId> memory_;
  /// By the vertex below a root port: its quadrant's way to interleaved memory.
  std::map<VertexId, sim::LinkId> interleaved_;
  /// By socket.
  std::map<int, sim::LinkId> between_quadrants_;
  std::map<std::pair<int, int>, sim::LinkId> between_sockets_;
};

}  // namespace collsim::detail
