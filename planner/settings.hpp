// A job's environment and NCCL version, read and checked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/notes.hpp"
#include "planner/filters.hpp"
#include "planner/paths/path_type.hpp"
#include "planner/releases/release.hpp"

namespace collsim::detail {

/// Whether a channel may leave through another NIC than it came in by.
enum class CrossNic { Never, Always, IfFaster };

/// What decides paths and channels. With the devices, it is the key of a remembered search.
struct LayoutSettings {
  const Release* release = nullptr;
  std::optional<PathType> p2p_level;
  PathType gdr_level = PathType::PXB;
  std::optional<bool> gdr_read;
  bool gdr_over_c2c = false;
  bool shared_memory = true;
  bool nvb = true;
  bool pxn = true;
  bool pxn_over_c2c = false;
  /// GPUs of one host may talk over the network where that is faster.
  bool network_within_host = true;
  CrossNic cross_nic = CrossNic::IfFaster;
  bool nvls = true;
  bool collnet = false;
  bool plain_trees = false;
  auto operator<=>(const LayoutSettings&) const = default;
};

/// What NCCL knows of the user's buffers.
struct BufferSettings {
  /// The job's own, since releases that plan alike differ in what they register.
  NcclVersion version;
  /// For the ordinary kernels, by the user or by a CUDA graph.
  bool registered = false;
  /// As symmetric windows.
  bool symmetric = false;
  /// NCCL_SYM_CTAS.
  std::optional<int> symmetric_blocks;
  bool ranks_share_process = false;
};

/// NCCL_P2P_PXN_LEVEL: when a send goes through another GPU to leave on the receiver's rail.
enum class SendPxn { Never, IfNeeded, Always };

struct Settings {
  LayoutSettings layout;

  int ranks_per_gpu = 1;
  BufferSettings buffers;

  bool sockets = false;
  PortFilter ports;
  int most_fused_ports = 1;
  /// The network plugin drives the NICs of a GPU as one.
  bool groups_rails = false;
  /// What it declares for a port that states no latency.
  Duration plugin_latency;
  /// Those that it sets and the user does not, as NAME=VALUE.
  std::vector<std::string> plugin_variables;
  /// AwsPlugin::tuned_instance, if that tuner is loaded.
  std::string_view aws_tuner;
  bool multi_node_nvlink = true;
  int queue_pairs = 1;
  SendPxn send_pxn = SendPxn::Always;
  bool sharp_requested = false;
  /// Why SHARP is off, unless layout.collnet.
  std::string no_collnet;

  NameFilter algorithms;
  NameFilter protocols;
  bool pat = true;
  std::string reduction;

  int min_channels = 1;
  int max_channels = 1;
  /// The _CTAS limits, which also bind NVLS.
  int min_blocks = 1;
  int max_blocks = 1;
  std::optional<int> nvls_channels;
  int min_p2p_channels = 1;
  int max_p2p_channels = 1;
  std::optional<int> channels_per_net_peer;
  /// That a rank exchanges with at once, if the program says so.
  std::optional<int> most_peers;
  std::optional<Bytes> nvls_chunk;
  std::optional<Bytes> nvls_tree_chunk;
  /// Of the Simple protocol, per connection.
  Bytes buffer;
  Bytes p2p_net_chunk;

  [[nodiscard]] const Release& release() const { return *layout.release; }
};

/// Throws Error for a value that cannot be read. Warns of each variable that is not modelled.
Settings read_settings(const Job& job, const NodeSpec& node, const FabricSpec& fabric, Notes& notes);

/// What Plan::sharp_requested will be, for callers that have no plan of the whole job.
bool requests_sharp(const Job& job);

/// Leaves RDMA for TCP, and with it GPUDirect, port fusion and SHARP.
void use_sockets(Settings& settings, const std::string& cause);

}  // namespace collsim::detail
