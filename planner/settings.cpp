#include "planner/settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "planner/aws_plugin.hpp"
#include "planner/channels/given_rings.hpp"
#include "spec/variables.hpp"

namespace collsim::detail {
namespace {

/// Prefixes of the variables that other stages apply, and of those that do not touch the timing. The readers
/// remove CUDA_VISIBLE_DEVICES and NCCL_TOPO_FILE as they apply them, so those two get here only unapplied.
constexpr std::array<std::string_view, 21> kQuietVariables = {kRingOrderKey,
                                                              "NCCL_TESTS_SPLIT",
                                                              "NCCL_DEBUG",
                                                              "NCCL_TOPO_DUMP_FILE",
                                                              "NCCL_GRAPH_DUMP_FILE",
                                                              "NCCL_WARN_ENABLE",
                                                              "NCCL_SET_THREAD_NAME",
                                                              "NCCL_RAS_",
                                                              "NCCL_COMM_ID",
                                                              "NCCL_OOB_NET_",
                                                              "NCCL_SOCKET_RETRY_",
                                                              "NCCL_SOCKET_FAMILY",
                                                              "NCCL_IB_TIMEOUT",
                                                              "NCCL_IB_RETRY_CNT",
                                                              "NCCL_IB_GID_INDEX",
                                                              "NCCL_IB_ADDR_",
                                                              "NCCL_IB_PKEY",
                                                              "NCCL_NVTX_DISABLE",
                                                              "NCCL_ASYNC_ERROR_HANDLING",
                                                              "NCCL_BLOCKING_WAIT",
                                                              "NCCL_VERSION"};

/// Typed access to the variables, which remembers those that were asked for.
class Environment {
 public:
  Environment(std::map<std::string, std::string> variables, Notes& notes)
      : variables_(std::move(variables)), notes_(notes) {}

  /// The user's own value stays. False if there is one.
  bool set_default(const std::string& name, const std::string& value) {
    read_.insert(name);
    return variables_.try_emplace(name, value).second;
  }

  /// For a value that is not modelled after all.
  void leave_unread(const std::string& name) { read_.erase(name); }

  /// Empty if it is not set.
  std::string_view text(const std::string& name) {
    const auto found = variables_.find(name);
    if (found == variables_.end()) return {};
    read_.insert(name);
    return trim(found->second);
  }

  std::optional<int> number(const std::string& name, int lowest = 0, int highest = 1 << 30) {
    const std::string_view typed = text(name);
    if (typed.empty()) return std::nullopt;
    const auto value = parse_variable_number(typed);
    if (!value || *value < lowest || *value > highest) {
      throw Error(name,
                  fmt::format("{} must be a whole number from {} to {}", quote(typed), lowest, highest));
    }
    return static_cast<int>(*value);
  }

  /// For the switches that take 0, 1 and sometimes 2 for "where possible".
  std::optional<bool> flag(const std::string& name) {
    const auto value = number(name, 0, 2);
    return value ? std::optional(*value != 0) : std::nullopt;
  }

  std::optional<PathType> level(const std::string& name) {
    using enum PathType;
    constexpr std::array kNumberedLevels = {LOC, PIX, PXB, PHB, SYS};
    const std::string_view typed = text(name);
    if (typed.empty()) return std::nullopt;
    if (const auto value = parse_integer(typed); value && *value >= 0) {
      return kNumberedLevels.at(std::min(static_cast<std::size_t>(*value), kNumberedLevels.size() - 1));
    }
    const std::vector<std::string> names(kPathTypeNames.begin(), kPathTypeNames.end() - 2);
    const auto found = std::ranges::find(names, to_upper(typed));
    if (found == names.end()) throw Error(name, unknown_name("level", typed, names) + "; 0 to 5 also work");
    if (*found == typed) return static_cast<PathType>(found - names.begin());
    notes_.warn("setting-ignored",
                fmt::format("{}={} is ignored, as it is by NCCL: write {}", name, typed, *found));
    return std::nullopt;
  }

  void warn_of_unread() const {
    for (const auto& variable : variables_) {
      const std::string& name = variable.first;
      const bool quiet =
          std::ranges::any_of(kQuietVariables, [&](auto start) { return name.starts_with(start); });
      if (!quiet && !read_.contains(name))
        notes_.warn("setting-not-modelled", name + " is not modelled, and has no effect here");
    }
  }

 private:
  std::map<std::string, std::string> variables_;
  Notes& notes_;
  std::set<std::string> read_;
};

void read_path_settings(Environment& env, LayoutSettings& layout) {
  const TopologyRules& rules = layout.release->topology;
  layout.p2p_level = env.level("NCCL_P2P_LEVEL");
  if (env.flag("NCCL_P2P_DISABLE").value_or(false)) layout.p2p_level = PathType::LOC;
  layout.gdr_level = env.level("NCCL_NET_GDR_LEVEL").value_or(PathType::PXB);
  layout.gdr_read = env.flag("NCCL_NET_GDR_READ");
  layout.gdr_over_c2c = env.flag("NCCL_NET_GDR_C2C").value_or(rules.p2c);
  layout.shared_memory = !env.flag("NCCL_SHM_DISABLE").value_or(false);
  layout.nvb = !env.flag("NCCL_NVB_DISABLE").value_or(false);
  layout.pxn = !env.flag("NCCL_PXN_DISABLE").value_or(false) && rules.pxn;
  layout.pxn_over_c2c = env.flag("NCCL_PXN_C2C").value_or(rules.pxn_over_c2c);
  layout.network_within_host = !env.flag("NCCL_NET_DISABLE_INTRA").value_or(false) && rules.splits_hosts;
  layout.cross_nic = static_cast<CrossNic>(env.number("NCCL_CROSS_NIC", 0, 2).value_or(2));
  layout.nvls = env.flag("NCCL_NVLS_ENABLE").value_or(true);
}

bool read_sharp_request(Environment& env) { return env.number("NCCL_COLLNET_ENABLE", 0, 1) == 1; }

std::string collnet_obstacle(bool asked, const FabricSpec& fabric) {
  if (!asked) return "NCCL_COLLNET_ENABLE is not 1";
  if (fabric.kind != FabricSpec::Kind::InfiniBand) return "SHARP needs an InfiniBand fabric";
  return fabric.sharp ? "" : "the switches cannot reduce (fabric.sharp is not true)";
}

void read_network_settings(Environment& env, const FabricSpec& fabric, Settings& settings) {
  using enum FabricSpec::Kind;
  // Slingshot and EFA come through plugins, which do not read NCCL_IB_*.
  const bool verbs = fabric.kind == InfiniBand || fabric.kind == Roce;
  const TopologyRules& rules = settings.release().topology;
  const PortFilter ports(env.text("NCCL_IB_HCA"));
  const int queue_pairs = env.number("NCCL_IB_QPS_PER_CONNECTION", 1, 128).value_or(1);
  if (verbs) {
    settings.ports = ports;
    settings.queue_pairs = queue_pairs;
  }
  if (env.flag("NCCL_IB_MERGE_NICS").value_or(true) && verbs)
    settings.most_fused_ports = rules.most_fused_ports;
  settings.multi_node_nvlink = env.flag("NCCL_MNNVL_ENABLE").value_or(true) && rules.multi_node_nvlink &&
                               settings.layout.p2p_level != PathType::LOC;
  const auto send_pxn = static_cast<SendPxn>(env.number("NCCL_P2P_PXN_LEVEL", 0, 2).value_or(2));
  settings.send_pxn = settings.layout.pxn ? send_pxn : SendPxn::Never;
  settings.sharp_requested = read_sharp_request(env);
  settings.no_collnet = collnet_obstacle(settings.sharp_requested, fabric);
  settings.layout.collnet = settings.no_collnet.empty();

  if (env.flag("NCCL_IB_DISABLE").value_or(false) && verbs) use_sockets(settings, "NCCL_IB_DISABLE is 1");
  if (to_lower(env.text("NCCL_NET")) == "socket") use_sockets(settings, "NCCL_NET is Socket");
  if (fabric.kind == Tcp) use_sockets(settings, "the fabric is TCP");
  // With RDMA it only picks the interface over which the ranks find each other.
  if (!settings.sockets) env.text("NCCL_SOCKET_IFNAME");
}

void read_channel_settings(Environment& env, Settings& settings) {
  const int most = settings.release().channels.max_channels;
  const auto count = [&](const std::string& name, int fallback) {
    return std::clamp(env.number(name).value_or(fallback), 1, most);
  };
  settings.min_blocks = count("NCCL_MIN_CTAS", 1);
  settings.max_blocks = count("NCCL_MAX_CTAS", most);
  if (settings.min_blocks > settings.max_blocks) {
    throw Error("NCCL_MIN_CTAS", fmt::format("must not be above NCCL_MAX_CTAS ({})", settings.max_blocks));
  }
  settings.min_channels =
      std::max(count("NCCL_MIN_NCHANNELS", count("NCCL_MIN_NRINGS", 1)), settings.min_blocks);
  settings.max_channels =
      std::min(count("NCCL_MAX_NCHANNELS", count("NCCL_MAX_NRINGS", most)), settings.max_blocks);
  settings.nvls_channels = env.number("NCCL_NVLS_NCHANNELS", 1);
  settings.min_p2p_channels = count("NCCL_MIN_P2P_NCHANNELS", 1);
  settings.max_p2p_channels = count("NCCL_MAX_P2P_NCHANNELS", most);
  settings.channels_per_net_peer = env.number("NCCL_NCHANNELS_PER_NET_PEER", 1);
  settings.buffer = Bytes(env.number("NCCL_BUFFSIZE", 4096).value_or(4 << 20));
  settings.p2p_net_chunk = Bytes(env.number("NCCL_P2P_NET_CHUNKSIZE", 512).value_or(128 << 10));
}

void read_nvls_chunks(Environment& env, Settings& settings) {
  const ChannelRules& rules = settings.release().channels;
  const auto chunk = env.number("NCCL_NVLS_CHUNKSIZE", 512);
  const auto tree_chunk = env.number("NCCL_NVLSTREE_MAX_CHUNKSIZE", 512);
  if (chunk && rules.reads_nvls_chunk) settings.nvls_chunk = Bytes(*chunk);
  if (tree_chunk && rules.reads_nvls_tree_chunk) settings.nvls_tree_chunk = Bytes(*tree_chunk);
}

void read_peer_count(Environment& env, const Job& job, Settings& settings) {
  if (!settings.release().channels.knows_peer_count) return;
  settings.most_peers = env.number("NCCL_P2P_MAX_PEERS", 1);
  // nccl-tests declares sendrecv's two neighbours.
  if (!settings.most_peers && job.collective == Collective::SendRecv) settings.most_peers = 2;
}

/// Such as "ofi", "libnccl-ofi-tuner.so" or "/opt/lib/libnccl-net.so".
bool is_aws_library(std::string_view path) {
  const std::string_view file = path.substr(path.rfind('/') + 1);
  const std::string_view stem = file.substr(0, file.find('.'));
  return stem == "libnccl-net" || std::ranges::count(split(stem, '-'), "ofi") > 0;
}

/// From 2.21 NCCL finds the tuner in the network plugin; before 2.22, NCCL_ALGO or NCCL_PROTO turns it off.
bool loads_aws_tuner(Environment& env, NcclVersion version, Notes& notes) {
  const std::string_view named = env.text("NCCL_TUNER_PLUGIN");
  const bool another = !named.empty() && !is_aws_library(named);
  if (another && to_lower(named) != "none") {
    notes.warn(
        "setting-not-modelled",
        "NCCL_TUNER_PLUGIN replaces AWS's tuner by one that is not modelled; NCCL's own choices stand in");
  }
  const std::string type = to_lower(env.text("OFI_NCCL_TUNER_TYPE"));
  if (type == "model") env.leave_unread("OFI_NCCL_TUNER_TYPE");
  if (!env.text("OFI_NCCL_FORCE_NUM_RAILS").empty() || another || type == "internal") return false;
  const bool forced = !env.text("NCCL_ALGO").empty() || !env.text("NCCL_PROTO").empty();
  return version >= NcclVersion{2, forced ? 22 : 21};
}

void load_aws_plugin(Environment& env, const NodeSpec& node, Settings& settings, Notes& notes) {
  const AwsPlugin plugin = aws_plugin_on(node);
  settings.groups_rails = true;
  if (loads_aws_tuner(env, settings.release().version, notes)) settings.aws_tuner = plugin.tuned_instance;
  settings.plugin_latency = plugin.latency;
  for (const auto& [name, value] : plugin.variables) {
    if (env.set_default(name, value)) settings.plugin_variables.push_back(fmt::format("{}={}", name, value));
  }
}

void check_gpu_sharing(Environment& env, const Job& job) {
  const bool allowed = env.flag("NCCL_MULTI_RANK_GPU_ENABLE").value_or(true);
  if (job.ranks_per_gpu == 1) return;
  if (!allowed) throw Error("NCCL_MULTI_RANK_GPU_ENABLE", "is 0, so NCCL refuses job.ranks_per_gpu above 1");
  if (env.number("NCCL_NVLS_ENABLE", 0, 2) == 1)
    throw Error("NCCL_NVLS_ENABLE", "is 1, which NCCL refuses when ranks share a GPU; unset it");
}

BufferSettings read_buffer_settings(Environment& env, const Job& job) {
  const bool asked = job.registration != Registration::None;
  const bool by_user = env.flag("NCCL_LOCAL_REGISTER").value_or(true) && asked;
  // A graph can only register memory from ncclMemAlloc, which a job that registers is known to have.
  const bool by_graph = env.flag("NCCL_GRAPH_REGISTER").value_or(asked) && job.cuda_graph;
  const int blocks = std::min(env.number("NCCL_SYM_CTAS").value_or(0), 64);
  return {
      .version = job.nccl,
      .registered = by_user || by_graph,
      .symmetric = env.flag("NCCL_WIN_ENABLE").value_or(true) && job.registration == Registration::Symmetric,
      .symmetric_blocks = blocks > 0 ? std::optional(blocks) : std::nullopt,
      .ranks_share_process = job.gpus_per_thread * job.threads_per_process > 1};
}

NameFilter read_algorithm_filter(Environment& env, const Release& release) {
  const std::string_view text = env.text("NCCL_ALGO");
  if (text.empty()) return {};
  std::vector<std::string_view> names;
  names.reserve(kAlgorithmTraits.size());
  for (const AlgorithmTraits& traits : kAlgorithmTraits)
    names.push_back(traits.serves == Serves::Sends || traits.serves == Serves::Windows ? "" : traits.name);
  // A release with only one SHARP algorithm calls it CollNet.
  if (!release.tuning.collnet_chain) names[static_cast<std::size_t>(Algorithm::CollNetDirect)] = "CollNet";
  if (!release.tuning.collnet_direct) names[static_cast<std::size_t>(Algorithm::CollNetChain)] = "CollNet";
  return {"NCCL_ALGO", text, names};
}

}  // namespace

void use_sockets(Settings& settings, const std::string& cause) {
  settings.sockets = true;
  settings.ports = {};
  settings.most_fused_ports = 1;
  settings.queue_pairs = 1;
  if (settings.layout.collnet) settings.no_collnet = "NCCL uses TCP sockets: " + cause;
  settings.layout.collnet = false;
}

bool requests_sharp(const Job& job) {
  Notes unused;
  Environment env(job.env, unused);
  return read_sharp_request(env);
}

Settings read_settings(const Job& job, const NodeSpec& node, const FabricSpec& fabric, Notes& notes) {
  Environment env(job.env, notes);
  Settings settings;
  settings.layout.release = &stand_in_for(job.nccl);
  settings.reduction = job.reduction;
  settings.ranks_per_gpu = job.ranks_per_gpu;
  check_gpu_sharing(env, job);
  settings.buffers = read_buffer_settings(env, job);
  read_path_settings(env, settings.layout);
  read_network_settings(env, fabric, settings);
  if (fabric.kind == FabricSpec::Kind::Efa && !settings.sockets) load_aws_plugin(env, node, settings, notes);
  read_channel_settings(env, settings);
  read_nvls_chunks(env, settings);
  read_peer_count(env, job, settings);
  settings.algorithms = read_algorithm_filter(env, settings.release());
  if (const std::string_view text = env.text("NCCL_PROTO"); !text.empty()) {
    settings.protocols = NameFilter("NCCL_PROTO", text, kProtocolNames);
  }
  settings.pat = env.flag("NCCL_PAT_ENABLE").value_or(true);
  env.warn_of_unread();
  return settings;
}

}  // namespace collsim::detail
