// All ranks settle on the smallest plan, then copy its channels to get enough thread blocks.
#include <algorithm>
#include <bit>

#include "planner/plan_detail.hpp"

namespace collsim {
namespace {

/// Sends to this many ranks of one domain share a channel.
constexpr int kSendsPerBatch = 8;

AgreedGraph own_view(const DomainLayout& layout, GraphKind kind) {
  const ChannelGraph& graph = layout.graph(kind);
  const std::vector<int>& leaders = kind == GraphKind::Nvls ? layout.nvls_heads : layout.direct_heads;
  AgreedGraph view{graph.limits, graph.size(), static_cast<int>(leaders.size())};
  if (!graph.channels.empty() && graph.channels.back().entry != kNoDevice) {
    view.nic_latency = layout.paths.net(graph.channels.back().entry).latency;
  }
  return view;
}

AgreedGraph agreed_graph(const PlanDetail& detail, GraphKind kind) {
  AgreedGraph agreed = own_view(*detail.domain_class(0).layout, kind);
  GraphLimits& limits = agreed.limits;
  for (const DomainClass& other : detail.classes) {
    const AgreedGraph view = own_view(*other.layout, kind);
    agreed.channels = std::min(agreed.channels, view.channels);
    agreed.heads = std::min(agreed.heads, view.heads);
    limits.pattern = std::max(limits.pattern, view.limits.pattern);
    limits.speed_intra = std::min(limits.speed_intra, view.limits.speed_intra);
    limits.speed_inter = std::min(limits.speed_inter, view.limits.speed_inter);
    limits.type_intra = std::max(limits.type_intra, view.limits.type_intra);
    limits.type_inter = std::max(limits.type_inter, view.limits.type_inter);
    limits.same_order = limits.same_order && view.limits.same_order;
  }
  return agreed;
}

/// The least that `value_of(paths, gpu)` gives over all GPUs of the communicator.
template <typename ValueOf>
auto least_over_gpus(const PlanDetail& detail, const ValueOf& value_of) {
  auto least = value_of(detail.first_paths(), 0);
  for (const DomainClass& kind : detail.classes) {
    const PathTable& paths = kind.layout->paths;
    for (int gpu = 0; gpu < paths.gpus(); ++gpu) least = std::min(least, value_of(paths, gpu));
  }
  return least;
}

/// The channels and chunks of NVLSTree on several Blackwell domains, by NIC speed and domain size.
int tune_blackwell_nvls(PlanDetail& detail) {
  const double nic = least_over_gpus(detail, [](const PathTable& paths, int gpu) {
    return paths.with_net(gpu, paths.own_nets(gpu).front()).send.width.gbytes();
  });
  if (nic < 48) return 32;
  const int gpus = least_over_gpus(detail, [](const PathTable& paths, int) { return paths.gpus(); });
  const bool two = detail.domains() == 2;
  const bool fast = nic >= 96;
  const bool over_pcie = !fast && detail.graph(GraphKind::Nvls).limits.type_inter <= PathType::PXB;
  const bool large_chunks = two ? gpus <= 4 : fast && gpus <= 8;
  const bool small_chunks = two ? gpus >= 16 || (gpus <= 8 && over_pcie) : over_pcie || (fast && gpus >= 32);
  detail.nvls_tree_chunk = kKiB * (small_chunks ? 64 : 128);
  if (large_chunks) detail.nvls_chunk = detail.nvls_tree_chunk = kKiB * 256;
  return two || (fast && gpus > 8) ? 32 : 24;
}

int settle_nvls(PlanDetail& detail) {
  const Settings& settings = detail.settings;
  const LaunchRules& rules = settings.release().launch;
  if (detail.graph(GraphKind::Nvls).channels == 0) return 0;
  detail.nvls_chunk = kKiB * 128;
  const bool shrinks = detail.domains() >= 4 && rules.nvls_tree_chunk == detail.nvls_chunk;
  detail.nvls_tree_chunk = shrinks ? kKiB * 64 : rules.nvls_tree_chunk;
  int channels = 16;
  if (detail.generation() == Generation::Blackwell) {
    channels = detail.domains() == 1 ? rules.blackwell_nvls_channels_on_one_node : 32;
    if (detail.domains() > 1 && rules.tunes_blackwell_nvls) channels = tune_blackwell_nvls(detail);
  }
  return std::clamp(settings.nvls_channels.value_or(channels), settings.min_blocks, settings.max_blocks);
}

std::vector<int> copy_channels(const PlanDetail& detail, int nvls_channels) {
  const Settings& settings = detail.settings;
  const LaunchRules& rules = settings.release().launch;
  std::vector<int> sources;
  const auto count = [&] { return static_cast<int>(sources.size()); };
  const auto grow_to = [&](int wanted) {
    for (int copied = 0; count() < std::min(wanted, rules.max_channels); ++copied) {
      sources.push_back(int{sources[copied]});
    }
  };
  // One copy for each of the two trees.
  const AgreedGraph& ring = detail.graph(GraphKind::Ring);
  while (count() < 2 * ring.channels) sources.push_back(count());
  const GraphLimits& chain = detail.graph(GraphKind::CollNetChain).limits;
  if (detail.has_collnet() && chain.speed_intra > chain.speed_inter && detail.ranks() > detail.domains()) {
    grow_to(count() * 3 / 2);
  }
  if (detail.generation() >= Generation::Hopper && detail.domains() > 1 &&
      ring.limits.speed_intra.gbytes() > 45 && count() < rules.doubles_below) {
    grow_to(2 * count());
  }
  sources.resize(std::min(count(), settings.max_channels));
  grow_to(std::max(settings.min_channels, nvls_channels));
  return sources;
}

int power_of_two_above(int value) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(value))); }

/// How many of `nets` it takes to fill `wanted`, and what they carry.
std::pair<int, Bandwidth> nets_to_fill(const PathTable& paths, int gpu, const std::vector<int>& nets,
                                       Bandwidth wanted) {
  std::pair<int, Bandwidth> used;
  for (; used.first < std::ssize(nets) && used.second < wanted; ++used.first) {
    used.second += paths.with_net(gpu, nets[used.first]).send.width;
  }
  return used;
}

int channels_to_net_peer(const PlanDetail& detail, const PathTable& paths, int gpu, int pool) {
  using enum LaunchRules::NetPeer;
  constexpr int kGbytesPerChannel = 14;
  if (detail.settings.channels_per_net_peer) return *detail.settings.channels_per_net_peer;
  const LaunchRules::NetPeer rule = detail.settings.release().launch.net_peer;
  if (rule == Two) return 2;
  const DevicePath& to_cpu = paths.to_cpu(gpu);
  if (rule == ByBandwidth) {
    const auto [nets, width] = nets_to_fill(paths, gpu, paths.own_nets(gpu), to_cpu.width);
    return std::max(nets, static_cast<int>(divide_up(static_cast<int>(width.gbytes()), kGbytesPerChannel)));
  }
  const Bandwidth direct = to_cpu.hops() == 1 ? to_cpu.width : Bandwidth{};
  return std::max(nets_to_fill(paths, gpu, paths.nearest_nets(gpu), direct).first,
                  detail.ranks() > 2 * pool ? 1 : 2);
}

int channels_per_peer(const PlanDetail& detail, int pool) {
  const Bandwidth nvlink = detail.settings.release().nvlink(detail.sm());
  return least_over_gpus(detail, [&](const PathTable& paths, int gpu) {
    int least = detail.domains() > 1 ? std::min(pool, channels_to_net_peer(detail, paths, gpu, pool)) : pool;
    for (int peer = 0; peer < paths.gpus(); ++peer) {
      if (peer == gpu) continue;
      const DevicePath& path = paths.between(gpu, peer).path;
      const auto links = path.type == PathType::NVL ? static_cast<int>(std::lround(path.width / nvlink)) : 1;
      least = std::min(least, 2 * links);
    }
    return least;
  });
}

Bytes p2p_chunk_of(const PlanDetail& detail) {
  const PathTable& paths = detail.first_paths();
  if (detail.domains() > 1) {
    const bool doubled = detail.settings.release().launch.doubles_grace_blackwell_chunk &&
                         paths.graph().cpu == DeviceGraph::Cpu::Arm && detail.sm() >= 100;
    return detail.settings.p2p_net_chunk * (doubled ? 2 : 1);
  }
  for (int a = 0; a < paths.gpus(); ++a) {
    for (int b = 0; b < a; ++b) {
      if (paths.between(a, b).path.type >= PathType::PIX) return kKiB * 128;
    }
  }
  return kKiB * 512;
}

/// The first channel of each distance between domains. Distances come in the order of the triangular numbers.
std::vector<int> p2p_rounds_of(const PlanDetail& detail) {
  const int period = power_of_two_above(detail.domains());
  const auto batches = static_cast<int>(divide_up(detail.largest_domain, kSendsPerBatch));
  std::vector<int> rounds(detail.domains());
  for (int turn = 0, distance = 0, round = 0; turn < period; distance = (distance + ++turn) % period) {
    if (distance < detail.domains()) rounds[distance] = batches * round++;
  }
  return rounds;
}

void settle_p2p(Plan& plan, PlanDetail& detail) {
  const Settings& settings = detail.settings;
  const int pool =
      std::max(std::min(plan.coll_channels, settings.max_p2p_channels), settings.min_p2p_channels);
  plan.p2p_channels = power_of_two_above(pool);
  plan.p2p_channels_per_peer = power_of_two_above(channels_per_peer(detail, pool));
  if (settings.release().launch.net_peer == LaunchRules::NetPeer::ByBandwidth && detail.domains() > 1 &&
      !settings.channels_per_net_peer) {
    // All peers are to fit into one round of the pool.
    const std::int64_t batches = divide_up(detail.ranks(), kSendsPerBatch);
    int& per_peer = plan.p2p_channels_per_peer;
    while (per_peer > 1 && per_peer * batches > plan.p2p_channels) per_peer /= 2;
  }
  detail.p2p_chunk = std::min(p2p_chunk_of(detail), settings.buffer / kStepsPerBuffer);
  detail.p2p_rounds = p2p_rounds_of(detail);
}

}  // namespace

void agree_on_channels(Plan& plan, PlanDetail& detail) {
  for (std::size_t kind = 0; kind < kGraphKinds; ++kind) {
    detail.agreed.at(kind) = agreed_graph(detail, static_cast<GraphKind>(kind));
  }
  auto& [ring, tree, chain, direct, nvls] = detail.agreed;
  ring.channels = tree.channels = std::min(ring.channels, tree.channels);
  plan.nvls_channels = settle_nvls(detail);
  detail.channel_sources = copy_channels(detail, plan.nvls_channels);
  plan.coll_channels = static_cast<int>(detail.channel_sources.size());
  settle_p2p(plan, detail);
}

}  // namespace collsim
