// What the processes of any job say under NCCL_DEBUG=INFO, before any of it is interpreted.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <bitset>
#include "input/nccl_log/decisions.hpp"
#include "input/nccl_log/printed_tree.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {
namespace info {

/// One rank's part in one communicator.
struct Membership {
  /// Its index in InfoLog::processes.
  std::size_t process = 0;
  std::optional<int> rank;
  std::optional<int> ranks;
  std::optional<int> nodes;
  /// The same on all ranks; empty in old releases.
  std::string communicator;
  std::optional<std::uint64_t> bus_id;
  /// The GPU's number in nvidia-smi.
  std::optional<int> device;
  std::optional<int> coll_channels;
  std::optional<PrintedTree> tree;
};

/// A device of the network plugin.
struct PluginDevice {
  std::string name;
  Bandwidth speed;
  std::optional<std::uint64_t> bus_id;
  std::optional<bool> gdr;
};

/// As large as Linux's cpu_set_t.
using Cores = std::bitset<1024>;

struct Process {
  /// As spelt, which other output may have torn.
  std::string host;
  std::string pid;
  int messages = 0;
  /// "2.20.5": its own, or the last that the log gave before the process spoke of a communicator.
  std::string nccl;
  std::map<std::string, std::string> env;
  /// "IB", "Socket", "AWS Libfabric".
  std::string network;
  std::optional<FabricSpec::Kind> fabric;
  std::map<int, PluginDevice> nets;
  /// Ends of connections over the network, and those of them with GPUDirect RDMA.
  int connections = 0;
  int gdr_connections = 0;
  /// NCCL weighed a GPU's distance from a NIC, which it does only if both can do GPUDirect RDMA.
  bool weighed_gdr = false;
  /// Whether it connected GPUs peer to peer, or said that it could not.
  std::optional<bool> p2p;
  /// By GPU, the cores that NCCL gave its threads. None if the process may use no core near that GPU.
  std::map<int, Cores> cores;
};

}  // namespace info

struct InfoLog {
  std::string file;
  /// Empty if the log has no INFO line.
  std::vector<info::Process> processes;
  std::vector<info::Membership> memberships;
  /// The first that the log gives.
  std::string nccl;
  /// nccl-tests' name for each host's first GPU.
  std::map<std::string, std::string> gpu_names;
  /// Of all its runs together.
  LoggedDecisions decisions;
};

/// Takes time linear in the text. Throws Error for RCCL's log, and above the limit of processes.
InfoLog parse_info_log(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
