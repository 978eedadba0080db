#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "spec/scenario.hpp"

namespace collsim {

using VertexId = int;
inline constexpr VertexId kNoVertex = -1;

/// A device of a node. There is one Cpu vertex per NUMA domain, and one NvSwitch vertex for all NVSwitches.
struct Vertex {
  enum class Kind { Cpu, PcieSwitch, Gpu, Nic, NvSwitch };
  Kind kind = Kind::Cpu;
  /// The N of `gpuN`; otherwise the index among its kind.
  int number = 0;
  /// Unique in the node, as users know it: "gpu3", "mlx5_2", "switch inner", "cpu0".
  std::string name;
  int socket = 0;
  /// Towards the CPU; kNoVertex for a Cpu or the NvSwitch.
  VertexId parent = kNoVertex;
  /// As the device reports it, and as bytes find it. They differ where the link is not a real one.
  Uplink uplink;
  Uplink wired_uplink;
  /// Of a switch: it is the inner level of its parent's chip.
  bool inside_parent = false;
  /// The ports of a Nic that are up. A device that is down has no vertex.
  std::vector<NetPort> ports;
  std::string bus_id;
  /// As in Item.
  std::uint64_t pci_id = 0;
  bool is_virtual = false;
  /// Of a Gpu: GPUDirect RDMA works. Like each port's flag, it is false wherever the node's is.
  bool gdr = true;
  /// Of a Cpu.
  int numa_id = 0;
  /// An unseen fault divides the device's rates by this.
  double slowdown = 1;
  /// ACS sends its peer traffic up to the CPU, where the switch above would have turned it round.
  bool acs = false;
};

/// The hardware graph of one node, with its faults applied. Immutable and cheap to copy.
class NodeGraph {
 public:
  explicit NodeGraph(const NodeSpec& spec, const std::vector<Fault>& faults = {});

  /// The node's parts and switches (p2p, gdr, acs, nvlinks), faults included.
  [[nodiscard]] const NodeSpec& spec() const;
  /// Parents come before their children, siblings in the order of the source.
  [[nodiscard]] const std::vector<Vertex>& vertices() const;
  [[nodiscard]] const Vertex& vertex(VertexId id) const { return vertices()[id]; }

  /// kNoVertex where there is none.
  [[nodiscard]] VertexId gpu(int number) const;
  [[nodiscard]] VertexId nic_with_port(int port_number) const;
  [[nodiscard]] VertexId nvswitch() const;
  /// The Cpu vertex above a device.
  [[nodiscard]] VertexId cpu_of(VertexId id) const;
  /// The vertex that hangs directly off that Cpu: the device itself, or the topmost switch above it.
  [[nodiscard]] VertexId root_port_of(VertexId device) const;
  /// Whether `id` is `ancestor` or hangs below it.
  [[nodiscard]] bool is_below(VertexId id, VertexId ancestor) const;

  /// The number of NVLinks that directly join two vertices.
  [[nodiscard]] int nvlinks(VertexId a, VertexId b) const;
  /// The vertices from `a` to `b`, both included, over PCIe, C2C and CPU links. All Cpus are neighbours.
  [[nodiscard]] std::vector<VertexId> host_path(VertexId a, VertexId b) const;

 private:
  struct Graph;
  std::shared_ptr<const Graph> graph_;
};

}  // namespace collsim
