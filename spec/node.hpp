// One server as plain values, with every default filled in.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/units.hpp"

namespace collsim {

struct GpuPart {
  std::string name;
  /// Selects the "gpu.<family>.*" parameters: "hopper", for example.
  std::string family;
  /// Compute capability times ten.
  int sm = 0;
  /// As CUDA reports it.
  Bytes memory;
  /// 2 (V100) to 5 (B200); 0 without NVLink.
  int nvlink_generation = 0;
  int nvlinks = 0;
  /// The signalling rate of one NVLink in one direction.
  Bandwidth nvlink_rate;
  /// NVLink-C2C to the CPU in one direction, as NCCL reads it. Used where a GPU's uplink is C2C.
  Bandwidth c2c_rate = Bandwidth::from_gbytes(447.12);
  bool p2p = true;
  bool gdr = true;
  /// The built-in part that this one is or derives from.
  std::string base = {};
  /// Whether NCCL has these GPUs read from their NVLink peers, where others write to them.
  [[nodiscard]] bool reads_from_peers() const;
  bool operator==(const GpuPart&) const = default;
};

struct CpuPart {
  std::string name;
  /// Selects the "cpu.<family>.*" parameters: the name of the built-in part that this one is or derives from.
  std::string family;
  /// These four are spelt as in NCCL's XML.
  std::string arch;
  std::string vendor;
  int family_id = 0;
  int model_id = 0;
  /// The input did not name the model, so times that depend on it have a wider interval.
  bool guessed = false;
  bool operator==(const CpuPart&) const = default;
};

/// The link from an item to its parent: PCIe, or NVLink-C2C.
struct Uplink {
  int generation = 3;
  int lanes = 16;
  bool c2c = false;
  bool operator==(const Uplink&) const = default;
};

/// A network port: what users call `nicN`.
struct NetPort {
  int number = 0;
  std::string name;
  Bandwidth speed;
  bool gdr = true;
  /// Ports of one chip share it. In a NodeGraph it is always set: by default one chip per card.
  std::optional<std::uint64_t> guid;
  /// The port's number on its chip. NCCL's socket transport has 0.
  int port = 1;
  /// What the network plugin declares to NCCL.
  Duration latency;
  int max_connections = 131072;
  /// The source says that the port offers CollNet. `fabric.sharp` decides whether it is used.
  bool coll = false;
  /// The input did not name the port, so the server may call it otherwise.
  bool name_made_up = false;
  bool operator==(const NetPort&) const = default;
};

/// The GUID of a card that states none, from the number of its first port.
constexpr std::uint64_t default_guid(int first_port) {
  return 0xc0115100000000ULL + static_cast<unsigned>(first_port);
}

/// Something that hangs off a socket.
struct Item {
  enum class Kind { Gpu, Nic, Switch, Numa, Slot };
  Kind kind = Kind::Slot;
  /// The N of `gpuN`, or a NUMA domain's id.
  int number = 0;
  /// Of a switch or slot; may be empty.
  std::string name;
  Uplink link;
  /// Of a switch or NUMA domain.
  std::vector<Item> children;
  /// Of a NIC: one card.
  std::vector<NetPort> ports;
  /// As in the source ("0000:3b:00.0"); empty if it had none.
  std::string bus_id;
  /// Vendor, device, subsystem vendor and subsystem device, 16 bits each from the top; 0 if unknown.
  std::uint64_t pci_id = 0;
  /// Of a GPU: false if this one lacks GPUDirect RDMA.
  bool gdr = true;
  /// Of a NIC: it has no PCI address (a bond, a container's interface), and NCCL sees no limit on its uplink.
  bool is_virtual = false;
  /// ACS is on at the switch port above it.
  bool acs = false;
  bool operator==(const Item&) const = default;
};

/// `count` NVLinks from a GPU to another, or to the NVSwitches. Each pair is listed once.
struct NvlinkBundle {
  static constexpr int kSwitch = -1;
  int gpu = 0;
  int peer = kSwitch;
  int count = 0;
  bool operator==(const NvlinkBundle&) const = default;
};

/// Firmware settings that decide how fast the way through the CPU is. What is empty is not known.
struct Bios {
  enum class Iommu { Off, Passthrough, Translate };
  /// AMD's NPS, or Intel's sub-NUMA clusters. Where the sockets show another number, their domains are split
  /// or merged.
  std::optional<int> numa_per_socket;
  std::optional<bool> relaxed_ordering;
  std::optional<Iommu> iommu;
  bool operator==(const Bios&) const = default;
};

struct NodeSpec {
  GpuPart gpu;
  CpuPart cpu;
  std::vector<std::vector<Item>> sockets;
  std::vector<NvlinkBundle> nvlinks;
  /// Consecutive nodes that share one NVLink domain.
  int domain_nodes = 1;
  bool p2p = true;
  bool gdr = true;
  /// ACS is on: at the ports above the items that say so, or at every switch port if none does.
  bool acs = false;
  Bios bios = {};
  bool operator==(const NodeSpec&) const = default;
};

/// Calls `visit` on every item below `items`, parents first.
template <typename Items, typename Visit>
void for_each_below(Items& items, const Visit& visit) {
  for (auto& item : items) {
    visit(item);
    for_each_below(item.children, visit);
  }
}

/// Calls `visit` on every item of a NodeSpec, parents first.
template <typename Node, typename Visit>
void for_each_item(Node& node, const Visit& visit) {
  for (auto& socket : node.sockets) for_each_below(socket, visit);
}

/// In rising order.
std::vector<int> gpu_numbers(const NodeSpec& node);
/// By rising number.
std::vector<NetPort> net_ports(const NodeSpec& node);
/// Whether `device` ("gpuN", "nicN" or a switch's name) names this item or one of its ports.
bool is_device(const Item& item, const std::string& device);
/// A switch's name, or else its bus id.
const std::string& switch_label(const Item& item);
/// "gen4x16" or "c2c".
std::string name_of(Uplink link);
/// The reverse, in any letter case. Throws Error.
Uplink parse_uplink(std::string_view text);
/// "0000:3b:00.0" as a number, so that spellings compare equal. Throws Error.
std::int64_t parse_bus_id(std::string_view text);

}  // namespace collsim
