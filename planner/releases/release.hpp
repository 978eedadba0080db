// The figures and rules that differ between NCCL releases. Rates are NCCL's nominal GB/s, times its µs.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "planner/paths/path_type.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// The GPU generations that NCCL's tables tell apart.
enum class Generation { Volta, Ampere, Hopper, Blackwell };

struct TopologyRules {
  double nvlink_to_ampere = 21;
  double nvlink_hopper = 21;
  double nvlink_blackwell = 21;
  /// Between NUMA domains.
  double amd_link = 5000;
  double zen3_link = 5000;
  double zen5_link = 5000;
  double skylake_link = 9;
  double sapphire_rapids_link = 9;
  double emerald_rapids_link = 9;
  /// Granite Rapids and Sierra Forest count as Emerald Rapids, although their model numbers are lower.
  bool knows_xeon_6 = false;
  /// PCIe bandwidth that a GPU's traffic through an Intel CPU takes, per unit of payload.
  double intel_overhead = 4.0 / 3;
  /// How far P2P reaches by default from Skylake on.
  PathType intel_p2p = PathType::PHB;
  bool amd_p2p_for_pairs_only = false;
  bool pxn = false;
  /// The newest PCIe generation whose two-level Broadcom switches count as one.
  int flattens_broadcom_to = 0;
  bool splits_hosts = false;
  int most_fused_ports = 1;
  /// The ranks merge what each of them sees, which reorders the branches of the PCIe tree.
  bool merges_views = false;
  /// A GPU's first NIC goes by its number among the GPUs that share the NICs, not among all.
  bool numbers_within_sharers = false;
  bool multi_node_nvlink = false;
  /// C2C with PCIe is a path type of its own, and gets GPUDirect RDMA by default.
  bool p2c = false;
  bool pxn_over_c2c = false;
  /// See Plan::flushes_beside_c2c.
  bool flushes_beside_c2c = false;
};

/// The channel speeds that a search tries, fastest first.
struct SearchSpeeds {
  std::vector<double> one_node;
  std::vector<double> several_nodes;
};

struct SearchRules {
  /// How NVLS finds its heads across nodes.
  enum class Heads {
    /// The GPU of each NIC in turn, without counting the way from the NIC to it.
    Unpaid,
    /// The same with that way counted. A GPU with several NICs leads several channels.
    PerNic,
    /// NICs whose GPU already leads a channel are skipped.
    PerGpu,
  };
  /// Where a channel that comes in from a NIC starts, if orders may differ.
  enum class Entry {
    /// As the channel before; then at the NIC's closest GPUs, those with room on their PCIe link first.
    Idle,
    /// As the channel before; then at the closest GPUs, which like the NICs rotate with the channel.
    Rotated,
    /// At the NIC's own GPU, then its other nearest.
    Owner,
  };

  /// By Generation.
  std::array<SearchSpeeds, 4> speeds;
  /// Once it has spent these, a search settles for what it has.
  int steps = 1 << 18;
  Heads heads = Heads::Unpaid;
  Entry entry = Entry::Idle;
  /// In a domain of several hosts, every GPU gets its first NIC before any gets a second.
  bool scatters_nets = false;
  /// Path types run from the best that exists to the worst, in place of from NVL and PIX to SYS.
  bool bounds_path_types = false;
  /// CollNetDirect has a search of its own, and no longer follows the chains.
  bool searches_direct = false;
  bool plain_trees_on_two_nodes = true;
  bool trees_match_rings = false;
  /// Channels that cross between AMD's NUMA domains all take one order.
  bool same_order_across_amd = false;
  /// After Ampere, channels below 50 GB/s are not split in two if there are more than four.
  bool splits_sparingly = false;
  /// Fast channels are split in two before the search tries higher speeds, and it tries them for rings too.
  bool splits_first = false;
  /// The share of extra bandwidth that a graph which crosses NICs needs to beat one that does not.
  double crossing_handicap = 0;
  /// NCCL_CROSS_NIC=1 holds at every speed, not only at the first.
  bool keeps_crossing = false;
  bool pairs_crossings = false;
  /// Trees cross in pairs too, and so do the channels that NCCL_CROSS_NIC=1 lets cross.
  bool pairs_all_crossings = false;
  bool nvswitch_neighbours_only = false;
  bool two_rings_for_two_islands = false;
  /// Before Hopper, the tree search gives up without trying paths through the CPU.
  bool tree_search_bug = false;
};

/// By protocol.
using PerProtocol = std::array<double, 3>;

struct Latencies {
  PerProtocol base{};
  PerProtocol nvlink{};
  PerProtocol pcie{};
  PerProtocol network{};
};

/// On one node, on two, and on more.
using ByNodes = std::array<double, 3>;

/// Per channel, except for LL's total on one node.
struct BandwidthCaps {
  double ll_total = 0;
  ByNodes ring_ll128{};
  ByNodes tree_ll128{};
  ByNodes tree{};
  ByNodes nvls_tree{};
};

struct TuningRules {
  /// How NVLS and NVLSTree are rated.
  enum class Nvls { Absent, AsRing, Linear, PerHead, Efficiency };

  /// By Tuning.
  std::array<Latencies, 7> latencies;
  /// By Generation.
  std::array<BandwidthCaps, 4> caps;
  Nvls nvls = Nvls::Absent;
  bool collnet_chain = true;
  bool collnet_direct = false;
  double chain_efficiency = 1;
  /// What each further GPU of a node adds to CollNetDirect's way in and to its way out.
  double direct_peer_latency = 0.5;
  /// Which of them also serve all_gather and reduce_scatter.
  bool nvls_gathers_on_one_node = false;
  bool direct_gathers = false;
  /// NVLS does so across nodes too, and both are rated by their NICs.
  bool nvls_gathers_across_nodes = false;
  /// Zero without PAT.
  double pat_efficiency = 0;
  /// On two nodes too, PAT is rated by its way to the NICs.
  bool rates_pat_by_nics = false;
  /// PAT can run with several GPUs to a node, which it joins by NVLS. NCCL never picks that by itself.
  bool pat_over_nvls = false;
  /// The model before Hopper: LL hops cost more across nodes, A100 has a ceiling, the proxy is free.
  bool early_model = true;
  bool half_rate_ring_ll = false;
  /// One rank per node pays Tree's network latency, in place of a discount on LL128 rings.
  bool exposes_lone_latency = false;
  bool ll128_on_any_gpu = false;
  bool corrects_blackwell_nvls_tree = false;
  /// An NCCL_ALGO that leaves a collective nothing gets Ring in place of an error.
  bool falls_back_to_ring = true;
};

struct ChannelRules {
  /// How many channels a send over the network may use.
  enum class NetPeer { Two, FewerAtScale, ByBandwidth };

  /// The order in which sends visit the other domains, or groups of up to eight ranks; see SendOrder.
  enum class Peers { Alternating, Triangular, TriangularInGroups };

  /// What has at least as many channels as NVLS.
  enum class Raised { Nothing, Sends, Everything };

  int max_channels = 32;
  Raised raised_to_nvls = Raised::Nothing;
  /// Across nodes, NVLS takes no more channels than the rings have.
  bool caps_nvls_across_nodes = false;
  /// Fast rings across nodes get twice the channels while they have fewer than this.
  int doubles_below = 0;
  int nvls_min_gpus = 3;
  int blackwell_nvls_channels_on_one_node = 32;
  bool tunes_blackwell_nvls = false;
  /// The unit in which data is dealt to channels; zero where all get an equal share.
  Bytes cell_traffic;
  /// Without such a unit, a share is rounded up to what the threads move in one go.
  bool aligns_shares = false;
  /// Trees always launch all threads, and LL128's chunks are whole multiples of what a warp moves.
  bool fixed_launch = false;
  bool shrinks_simple_tree_chunks = true;
  /// Small calls give up channels with PAT, as with rings.
  bool shrinks_pat = false;
  bool tuner_sets_chunks = false;
  /// From four nodes on, NVLSTree's chunks are 64 KiB.
  bool shrinks_nvls_tree_chunks = false;
  /// NCCL_NVLSTREE_MAX_CHUNKSIZE can change that.
  bool reads_nvls_tree_chunk = false;
  /// NVLSTree takes NVLS's chunk, NCCL_NVLS_CHUNKSIZE, in place of a step of the Simple buffer.
  bool reads_nvls_chunk = false;
  NetPeer net_peer = NetPeer::Two;
  Peers peers = Peers::Alternating;
  /// The parts of one send take neighbouring channels, and so a GPU's NICs in turn.
  bool adjacent_send_parts = false;
  /// A batch of sends holds only turns of the same eight in a row, as in enqueue.cc.
  bool aligns_send_batches = false;
  /// A program can say how many peers a rank sends to at once.
  bool knows_peer_count = false;
  bool doubles_grace_blackwell_chunk = false;
  /// LL's limit for a send goes by the channels that it takes, not those that it may take.
  bool ll_by_channels_in_use = false;
};

/// A modelled release. The defaults above are those of the oldest.
struct Release {
  NcclVersion version;
  /// The oldest version that this one stands in for.
  NcclVersion since;
  Generation newest_gpu = Generation::Ampere;
  TopologyRules topology;
  SearchRules search;
  TuningRules tuning;
  ChannelRules channels;

  /// The tables that this release uses for a GPU.
  [[nodiscard]] Generation generation(int sm) const;
  /// What it counts for one NVLink.
  [[nodiscard]] Bandwidth nvlink(int sm) const;
};

/// What changes how an operation runs, but not its plan. These go by the job's own version, not by its
/// stand-in: 2.13 plans as 2.12 does, but starts its kernels differently.
struct RuntimeRules {
  /// The thread blocks get their work in the kernel's arguments, and need not fetch it from host memory.
  bool work_in_kernel_arguments = false;
  /// Otherwise: one thread block after the other does, where later ones get their work together.
  bool fetches_work_per_block = false;
  /// With the Simple protocol, a rank stores straight into the user's buffer of a peer in the same process.
  /// Later releases do that only with registered buffers.
  bool skips_buffers_in_process = false;
  /// nccl-tests leaves part of the GPU's memory to NCCL when it limits its sizes.
  bool tests_reserve_memory = false;
  /// alltoall is one call, not a send and a receive per rank.
  bool alltoall_is_one_call = false;
};

RuntimeRules runtime_rules(NcclVersion version);

/// Oldest first.
const std::vector<Release>& modelled_releases();
const Release& stand_in_for(NcclVersion version);
Generation generation_of(int sm);
/// "2.27".
std::string version_text(NcclVersion version);

}  // namespace collsim::detail
