// Each modelled release is stated as its differences from the one before.
#include "planner/releases/release.hpp"

#include <algorithm>
#include <functional>

namespace collsim::detail {
namespace {

constexpr std::size_t kSimpleColumn = 2;

Latencies& latencies_in(Release& release, Tuning tuning) {
  return release.tuning.latencies.at(static_cast<std::size_t>(tuning));
}
BandwidthCaps& caps_in(Release& release, Generation generation) {
  return release.tuning.caps.at(static_cast<std::size_t>(generation));
}
SearchSpeeds& speeds_in(Release& release, Generation generation) {
  return release.search.speeds.at(static_cast<std::size_t>(generation));
}

void add_speed(std::vector<double>& listed, double speed) {
  listed.insert(std::ranges::upper_bound(listed, speed, std::greater{}), speed);
}

void set_simple_latencies(Latencies& row, double base, double nvlink, double pcie, double network) {
  row.base[kSimpleColumn] = base;
  row.nvlink[kSimpleColumn] = nvlink;
  row.pcie[kSimpleColumn] = pcie;
  row.network[kSimpleColumn] = network;
}

void set_speeds_to_ampere(Release& r, const SearchSpeeds& listed) {
  speeds_in(r, Generation::Volta) = speeds_in(r, Generation::Ampere) = listed;
}

void release_2_8(Release& r) {
  const std::vector<double> speeds = {42, 30, 24, 21, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12};
  set_speeds_to_ampere(r, {speeds, speeds});
  latencies_in(r, Tuning::Tree) = {{4.4, 4.4, 0}, {0.52, 1.25, 28}, {1, 1.9, 28}, {5, 8.5, 28}};
  latencies_in(r, Tuning::Ring) = {{3.6, 10, 8.4}, {0.47, 1.9, 3.4}, {1, 2.5, 5.7}, {2.7, 4, 9.6}};
  set_simple_latencies(latencies_in(r, Tuning::CollNetChain), 0, 4, 5.5, 10.7);
  const ByNodes ll128 = {16.9, 16.9, 16.9};
  caps_in(r, Generation::Volta) = {39, ll128, ll128, {26.5, 18.5, 10}};
  caps_in(r, Generation::Ampere) = {87.7, ll128, ll128, {24, 22.5, 16}};
}

void release_2_10(Release& r) {
  r.topology.nvlink_to_ampere = r.topology.nvlink_hopper = r.topology.nvlink_blackwell = 22;
  r.topology.intel_overhead = 1.2;
  r.topology.intel_p2p = PathType::PXB;
  r.topology.flattens_broadcom_to = 4;
  set_speeds_to_ampere(r, {{44, 30, 22, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3},
                           {48, 30, 24, 22, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12}});
  r.search.plain_trees_on_two_nodes = false;
  r.tuning.collnet_chain = false;
  r.tuning.collnet_direct = true;
  set_simple_latencies(latencies_in(r, Tuning::CollNetDirect), 0, 8, 8, 10.7);
  const ByNodes ll128 = {20, 20, 20};
  caps_in(r, Generation::Volta) = {39, ll128, ll128, {26.5, 18.5, 10}};
  caps_in(r, Generation::Ampere) = {87.7, ll128, ll128, {24, 23.6, 17.8}};
}

void release_2_12(Release& r) {
  r.topology.pxn = true;
  latencies_in(r, Tuning::Ring).network[kSimpleColumn] = 28;
}

void release_2_14(Release& r) {
  r.channels.adjacent_send_parts = true;
  r.topology.splits_hosts = true;
  r.tuning.collnet_chain = true;
  r.tuning.chain_efficiency = 0.75;
  set_simple_latencies(latencies_in(r, Tuning::CollNetChain), 0, 8, 8, 10.7);
  latencies_in(r, Tuning::Ring).network[kSimpleColumn] = 9.6;
}

void release_2_16(Release& r) {
  r.newest_gpu = Generation::Hopper;
  add_speed(speeds_in(r, Generation::Volta).several_nodes, 28);
  add_speed(speeds_in(r, Generation::Ampere).several_nodes, 28);
  speeds_in(r, Generation::Hopper) = {{66, 33, 24, 20, 15, 12, 6, 3},
                                      {48, 45, 30, 24, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12}};
  caps_in(r, Generation::Hopper) = caps_in(r, Generation::Ampere);
}

void release_2_17(Release& r) {
  r.tuning.nvls = TuningRules::Nvls::AsRing;
  set_simple_latencies(latencies_in(r, Tuning::Nvls), 40, 0, 0, 0);
  const ByNodes ll128 = {36.7, 36.7, 36.7};
  caps_in(r, Generation::Hopper) = {87.7, ll128, ll128, {38.7, 41.4, 33}};
}

void release_2_18(Release& r) {
  r.topology.nvlink_to_ampere = r.topology.nvlink_hopper = r.topology.nvlink_blackwell = 20;
  r.topology.skylake_link = r.topology.sapphire_rapids_link = r.topology.emerald_rapids_link = 10;
  set_speeds_to_ampere(r, {{40, 30, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3},
                           {48, 30, 28, 24, 20, 18, 15, 12, 10, 9, 7, 6, 5, 4, 3, 2.4, 1.2, 0.24, 0.12}});
  speeds_in(r, Generation::Hopper) = {{60, 40, 30, 24, 20, 15, 12, 6, 3},
                                      {48, 45, 42, 40, 30, 24, 20, 17.5, 15, 12, 6, 3, 2.4, 1.2, 0.24, 0.12}};
  r.search.steps = 5 << 16;
  r.search.trees_match_rings = r.search.splits_sparingly = true;
  r.tuning.chain_efficiency = 1;
  r.search.crossing_handicap = 0.15;
  r.tuning.early_model = false;
  r.tuning.nvls = TuningRules::Nvls::Linear;
  latencies_in(r, Tuning::Tree) = {{6.8, 14, 0}, {0.6, 1.25, 4}, {1, 1.9, 6}, {5, 8.5, 14}};
  latencies_in(r, Tuning::Ring) = {{6.6, 14, 8.4}, {0.6, 1.9, 3.4}, {1, 2.5, 5.7}, {2.7, 4, 14}};
  set_simple_latencies(latencies_in(r, Tuning::CollNetChain), 0, 4.75, 8, 14);
  set_simple_latencies(latencies_in(r, Tuning::Nvls), 23, 0, 0, 18);
  set_simple_latencies(latencies_in(r, Tuning::NvlsTree), 23, 0, 0, 19);
  caps_in(r, Generation::Hopper) = {87.7, {36.7, 36.7, 36.7}, {36.7, 36.7, 29}, {38.7, 41.4, 36}};
  r.channels.doubles_below = 17;
}

void release_2_19(Release& r) {
  r.topology.amd_link = r.topology.zen3_link = r.topology.zen5_link = 16;
  add_speed(speeds_in(r, Generation::Hopper).one_node, 50);
  add_speed(speeds_in(r, Generation::Hopper).several_nodes, 22);
  r.search.steps = 1 << 19;
  r.search.heads = SearchRules::Heads::PerNic;
  r.search.entry = SearchRules::Entry::Rotated;
  r.search.splits_first = r.search.nvswitch_neighbours_only = true;
  r.search.same_order_across_amd = r.search.keeps_crossing = true;
  r.tuning.nvls = TuningRules::Nvls::PerHead;
  r.tuning.nvls_gathers_on_one_node = true;
  r.tuning.direct_peer_latency = 0.4;
  set_simple_latencies(latencies_in(r, Tuning::Tree), 0, 28, 28, 28);
  set_simple_latencies(latencies_in(r, Tuning::CollNetDirect), 0, 3.7, 3.7, 31);
  set_simple_latencies(latencies_in(r, Tuning::CollNetChain), 0, 2.8, 2.8, 30);
  set_simple_latencies(latencies_in(r, Tuning::Nvls), 0, 23, 0, 18);
  set_simple_latencies(latencies_in(r, Tuning::NvlsTree), 0, 23, 0, 14);
  r.channels.shrinks_nvls_tree_chunks = true;
}

void release_2_20(Release& r) {
  r.topology.nvlink_hopper = r.topology.nvlink_blackwell = 20.6;
  r.topology.flattens_broadcom_to = 5;
  r.topology.most_fused_ports = 2;
  r.search.crossing_handicap = 0;
  r.search.pairs_crossings = r.search.pairs_all_crossings = true;
  r.tuning.direct_gathers = true;
  r.channels.doubles_below = 16;
  r.channels.raised_to_nvls = ChannelRules::Raised::Sends;
  r.channels.aligns_shares = r.channels.reads_nvls_tree_chunk = true;
  r.channels.shrinks_simple_tree_chunks = false;
  r.channels.net_peer = ChannelRules::NetPeer::FewerAtScale;
}

void release_2_21(Release& r) {
  r.topology.multi_node_nvlink = true;
  add_speed(speeds_in(r, Generation::Hopper).one_node, 11);
  r.tuning.half_rate_ring_ll = true;
  latencies_in(r, Tuning::Nvls).nvlink[kSimpleColumn] = 25;
  latencies_in(r, Tuning::NvlsTree).nvlink[kSimpleColumn] = 25;
  caps_in(r, Generation::Hopper).ll_total = 141;
  r.channels.reads_nvls_chunk = true;
}

void release_2_22(Release& r) {
  r.channels.peers = ChannelRules::Peers::Triangular;
  r.channels.adjacent_send_parts = false;
  r.topology.merges_views = true;
  r.search.heads = SearchRules::Heads::PerGpu;
  r.search.searches_direct = true;
  r.channels.raised_to_nvls = ChannelRules::Raised::Everything;
  r.channels.aligns_shares = false;
  r.channels.fixed_launch = true;
}

void release_2_23(Release& r) {
  r.topology.amd_p2p_for_pairs_only = true;
  r.search.pairs_all_crossings = false;
  r.tuning.pat_efficiency = 0.85;
  r.tuning.exposes_lone_latency = true;
  set_simple_latencies(latencies_in(r, Tuning::Tree), 8.4, 4, 4, 14);
  set_simple_latencies(latencies_in(r, Tuning::Pat), 8, 0, 0, 14);
  r.channels.cell_traffic = kKiB * 16;
}

void release_2_24(Release& r) {
  r.topology.most_fused_ports = 4;
  r.tuning.pat_efficiency = 0.75;
  r.tuning.falls_back_to_ring = false;
}

void release_2_25(Release& r) {
  r.newest_gpu = Generation::Blackwell;
  r.topology.nvlink_blackwell = 40;
  speeds_in(r, Generation::Blackwell) = {{90, 80, 70, 60, 50, 40, 30, 24, 20, 19},
                                         speeds_in(r, Generation::Hopper).several_nodes};
  r.search.bounds_path_types = r.search.tree_search_bug = true;
  caps_in(r, Generation::Blackwell) = {282, {73.4, 73.4, 73.4}, {73.4, 73.4, 58}, {77.4, 82.8, 72}};
  r.channels.max_channels = 64;
}

void release_2_26(Release& r) {
  r.topology.sapphire_rapids_link = 22;
  r.topology.emerald_rapids_link = 40;
  r.topology.flushes_beside_c2c = true;
  r.search.two_rings_for_two_islands = true;
}

void release_2_27(Release& r) {
  r.topology.nvlink_blackwell = 40.1;
  r.topology.p2c = true;
  SearchSpeeds& blackwell = speeds_in(r, Generation::Blackwell);
  add_speed(blackwell.one_node, 18);
  add_speed(blackwell.several_nodes, 96);
  std::ranges::replace(blackwell.several_nodes, 45.0, 45.1);
  r.search.entry = SearchRules::Entry::Owner;
  r.search.scatters_nets = true;
  r.tuning.nvls_gathers_across_nodes = r.tuning.ll128_on_any_gpu = true;
  r.channels.blackwell_nvls_channels_on_one_node = 24;
}

void release_2_28(Release& r) {
  r.topology.pxn_over_c2c = true;
  r.tuning.nvls = TuningRules::Nvls::Efficiency;
  latencies_in(r, Tuning::NvlsTree).network[kSimpleColumn] = 20.9;
  caps_in(r, Generation::Hopper).nvls_tree = {0, 57.7, 45.5};
  caps_in(r, Generation::Blackwell) = {
      282, {73.4, 34.6, 73.4}, {55.6, 31.67, 20}, {70, 42.8, 24}, {0, 96, 43.8}};
  r.channels.nvls_min_gpus = 2;
  r.channels.raised_to_nvls = ChannelRules::Raised::Nothing;
  r.channels.caps_nvls_across_nodes = true;
  r.channels.peers = ChannelRules::Peers::TriangularInGroups;
  r.channels.aligns_send_batches = true;
  r.channels.adjacent_send_parts = true;
}

void release_2_29(Release& r) {
  add_speed(speeds_in(r, Generation::Blackwell).one_node, 45);
  add_speed(speeds_in(r, Generation::Blackwell).several_nodes, 80);
  r.search.tree_search_bug = false;
  r.tuning.corrects_blackwell_nvls_tree = true;
  caps_in(r, Generation::Blackwell).ring_ll128 = {40, 40, 40};
  r.channels.cell_traffic = kKiB * 32;
  r.channels.net_peer = ChannelRules::NetPeer::ByBandwidth;
  r.channels.doubles_grace_blackwell_chunk = r.channels.ll_by_channels_in_use = true;
}

void release_2_30(Release& r) {
  add_speed(speeds_in(r, Generation::Blackwell).several_nodes, 86);
  caps_in(r, Generation::Blackwell).nvls_tree = {0, 96, 80};
  r.topology.most_fused_ports = 8;
  r.topology.numbers_within_sharers = true;
  r.channels.tunes_blackwell_nvls = r.channels.knows_peer_count = r.channels.tuner_sets_chunks = true;
}

void release_2_31(Release& r) {
  r.topology.zen3_link = 24;
  r.topology.zen5_link = 32;
  r.topology.knows_xeon_6 = true;
  add_speed(speeds_in(r, Generation::Blackwell).several_nodes, 90.2);
  r.tuning.rates_pat_by_nics = r.tuning.pat_over_nvls = true;
}

void release_2_32(Release& r) {
  r.channels.shrinks_pat = true;
  std::ranges::replace(speeds_in(r, Generation::Blackwell).several_nodes, 90.2, 90.1);
  caps_in(r, Generation::Blackwell).ll_total = 282.4;
  caps_in(r, Generation::Blackwell).tree_ll128 = {55.6, 36.7, 20};
}

struct ReleaseRow {
  int minor;
  /// The oldest minor version that it stands in for.
  int since;
  void (*change)(Release&);
};

constexpr auto kReleaseRows = std::to_array<ReleaseRow>(
    {{8, 0, release_2_8},    {10, 10, release_2_10}, {12, 12, release_2_12}, {14, 14, release_2_14},
     {16, 15, release_2_16}, {17, 17, release_2_17}, {18, 18, release_2_18}, {19, 19, release_2_19},
     {20, 20, release_2_20}, {21, 21, release_2_21}, {22, 22, release_2_22}, {23, 23, release_2_23},
     {24, 24, release_2_24}, {25, 25, release_2_25}, {26, 26, release_2_26}, {27, 27, release_2_27},
     {28, 28, release_2_28}, {29, 29, release_2_29}, {30, 30, release_2_30}, {31, 31, release_2_31},
     {32, 32, release_2_32}});

}  // namespace

const std::vector<Release>& modelled_releases() {
  static const std::vector<Release> releases = [] {
    std::vector<Release> all;
    Release release;
    for (const ReleaseRow& row : kReleaseRows) {
      release.version = {2, row.minor};
      release.since = {2, row.since};
      row.change(release);
      all.push_back(release);
    }
    return all;
  }();
  return releases;
}

const Release& stand_in_for(NcclVersion version) {
  const Release* found = &modelled_releases().front();
  for (const Release& release : modelled_releases()) {
    if (release.since <= version) found = &release;
  }
  return *found;
}

RuntimeRules runtime_rules(NcclVersion version) {
  return {.work_in_kernel_arguments = version >= NcclVersion{2, 22},
          .fetches_work_per_block = version < NcclVersion{2, 13},
          .skips_buffers_in_process = version < NcclVersion{2, 23},
          .tests_reserve_memory = version >= NcclVersion{2, 27},
          .alltoall_is_one_call = version >= NcclVersion{2, 28}};
}

Generation generation_of(int sm) {
  if (sm >= 100) return Generation::Blackwell;
  if (sm >= 90) return Generation::Hopper;
  return sm >= 80 ? Generation::Ampere : Generation::Volta;
}

Generation Release::generation(int sm) const { return std::min(generation_of(sm), newest_gpu); }

Bandwidth Release::nvlink(int sm) const {
  if (sm >= 100) return Bandwidth::from_gbytes(topology.nvlink_blackwell);
  if (sm >= 90) return Bandwidth::from_gbytes(topology.nvlink_hopper);
  if (sm == 86) return Bandwidth::from_gbytes(12);
  return Bandwidth::from_gbytes(sm >= 70 ? topology.nvlink_to_ampere : 18);
}

std::string version_text(NcclVersion version) {
  return std::to_string(version.major) + "." + std::to_string(version.minor);
}

}  // namespace collsim::detail
