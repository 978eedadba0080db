// What NCCL's INFO lines show about a job, host by host and as a whole.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "input/nccl_log/info_log.hpp"

namespace collsim::detail {

/// The links of a GPU or a NIC in NCCL's tree, at NCCL's figures. Those that it lacks are zero.
struct DeviceLinks {
  bool is_gpu = false;
  Bandwidth pcie;
  /// The narrowest uplink of the switches above it.
  Bandwidth above;
  /// All the NVLinks of a GPU, and all the ports of a NIC.
  Bandwidth nvlinks;
  Bandwidth ports;
  /// Its host's GPUs in the largest tree that shows it. A tree lacks the others, and the NVLinks to them.
  int gpus_in_tree = 0;
  /// A hypervisor made up a switch above it, and with that the figures of its PCIe links.
  bool is_virtual = false;
};

/// What is absent is not in the logs.
struct Observed {
  /// "2.20.5".
  std::optional<std::string> nccl;
  /// As NCCL names it: "IB", "Socket", "AWS Libfabric".
  std::optional<std::string> network;
  /// These three are of the largest communicator. Among equals, the job has the first one's channels, and a
  /// host the most that it got with any partner.
  std::optional<int> ranks;
  std::optional<int> nodes;
  std::optional<int> coll_channels;
  /// Ends of connections over the network, and those of them with GPUDirect RDMA.
  int connections = 0;
  int gdr_connections = 0;
  /// The network plugin's devices by name, with their rates where NCCL printed them.
  std::map<std::string, Bandwidth> nics;
  /// Of a host: as in info::Process.
  std::map<int, info::Cores> cores;
  /// Of a host: by the system and the bus id. The tree of an NVLink domain has a system for each of its
  /// hosts.
  std::map<std::pair<std::uint64_t, std::uint64_t>, DeviceLinks> devices;
  std::map<std::string, std::string> env;

  [[nodiscard]] bool uses_network() const { return connections > 0 || nodes > 1; }
  /// "all", "partial" or "none"; absent if nothing crossed the network.
  [[nodiscard]] std::optional<std::string_view> gdr() const;
};

struct Observations {
  /// Where processes disagree on the release or the network, this has what most of them say.
  Observed job;
  std::map<std::string, Observed> hosts;
  bool has_info_lines = false;
};

Observations observe(std::span<const InfoLog> logs);

}  // namespace collsim::detail
