// One server as plain values, with every default filled in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace collsim {

struct GpuPart {
  std::string name;
  /// Selects the "gpu.<family>.*" parameters: volta, turing, ampere, ada, hopper or blackwell.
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
  bool p2p = true;
  bool gdr = true;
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
};

/// Something that hangs off a socket.
struct Item {
  enum class Kind { Gpu, Nic, Switch, Numa, Slot };
  Kind kind = Kind::Slot;
  /// The N of `gpuN`.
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
};

/// `count` NVLinks from a GPU to another, or to the NVSwitches. Each pair is listed once.
struct NvlinkBundle {
  static constexpr int kSwitch = -1;
  int gpu = 0;
  int peer = kSwitch;
  int count = 0;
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
  bool acs = false;
};

}  // namespace collsim
