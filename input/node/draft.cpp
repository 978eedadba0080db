#include "input/node/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "core/text.hpp"
#include "input/node/part_fit.hpp"
#include "spec/acs.hpp"
#include "spec/numa.hpp"
#include "spec/rules.hpp"

namespace collsim::detail {
namespace {

const GpuEntry& draft_gpu(const NodeDraft& draft, Notes& notes) {
  if (draft.gpu) {
    const GpuPart& part = draft.gpu->part;
    if (!draft.gpu->stands_in_for.empty()) {
      notes.warn(
          "gpu-model-guessed",
          fmt::format("{} is not a known part; simulating the nearest, {}. `collsim presets` lists the parts",
                      quote(draft.gpu->stands_in_for), part.name));
    }
    if (draft.detected_gpu && draft.detected_gpu->part.sm != part.sm && !draft.gpu_generation_guessed) {
      notes.warn("gpu-model-replaced",
                 fmt::format("{} shows sm{} GPUs; simulating {} (sm{}) in their place", draft.place,
                             draft.detected_gpu->part.sm, part.name, part.sm));
    }
    if (!draft.gpu->chosen_for.empty()) {
      notes.assume("gpu-model", fmt::format("GPU model: {}, the only part that fits both {} and the system",
                                            part.name, quote(draft.gpu->chosen_for)));
    } else if (draft.source != NodeDraft::Source::Written && !draft.detected_gpu) {
      notes.assume("gpu-model", fmt::format("GPU model: {}, as given; the file names none", part.name));
    }
    return *draft.gpu;
  }
  if (!draft.detected_gpu) {
    throw Error(draft.place,
                "the GPU model is not stated; name it with --gpu PART or the node's \"gpu\" "
                "(`collsim presets` lists the parts)");
  }
  notes.merge(draft.detection);
  return *draft.detected_gpu;
}

void fill_links(const NodeDraft& draft, const GpuEntry& gpu, NodeSpec& node, Notes& notes) {
  const bool imported = draft.source != NodeDraft::Source::Written;
  const auto attach_by_c2c = [&](std::vector<Item>& items) {
    for (Item& item : items) {
      if (item.kind != Item::Kind::Gpu || item.link != kOpenLink || !imported || !gpu.c2c) continue;
      item.link = {.c2c = true};
      notes.assume("gpu-uplink", fmt::format("each {} hangs off its CPU by NVLink-C2C", gpu.part.name));
    }
  };
  for (auto& socket : node.sockets) {
    attach_by_c2c(socket);
    for (Item& item : socket) {
      if (item.kind == Item::Kind::Numa) attach_by_c2c(item.children);
    }
  }
  for_each_item(node, [&](Item& item) {
    if (item.link != kOpenLink) return;
    item.link = draft.pcie.value_or(gpu.pcie);
    if (item.is_virtual || (draft.pcie && !imported)) return;
    notes.assume("pcie-links",
                 fmt::format("PCIe links: {}, {}", name_of(item.link),
                             draft.pcie ? "as given" : "as the GPU part; set node.pcie to change them"));
  });
}

void fill_ports(const NodeDraft& draft, NodeSpec& node, Notes& notes) {
  for_each_item(node, [&](Item& item) {
    for (NetPort& port : item.ports) {
      if (port.name.empty()) {
        port.name = fmt::format("mlx5_{}", port.number);
        port.name_made_up = true;
      }
      if (port.speed != Bandwidth()) continue;
      port.speed = draft.nic_speed.value_or(nic_speed_for(item.link));
      if (draft.nic_speed && draft.source == NodeDraft::Source::Written) continue;
      notes.assume(
          "nic-speed",
          fmt::format(
              "NIC speed: {} Gb/s, {}", port.speed.gbits(),
              draft.nic_speed ? "as given" : "what the PCIe link carries; set node.nic_speed to change it"));
    }
  });
}

CpuPart likely_cpu(const NodeSpec& node, const GpuEntry& gpu) {
  int domains = 0;
  int generation = 0;
  for_each_item(node, [&](const Item& item) {
    if (item.kind == Item::Kind::Numa) ++domains;
    if (item.kind == Item::Kind::Gpu) generation = std::max(generation, item.link.generation);
  });
  if (gpu.c2c) return typical_cpu(CpuVendor::Nvidia);
  // EPYC servers are usually split into several NUMA domains per socket.
  return typical_cpu(domains > 2 ? CpuVendor::Amd : CpuVendor::Intel, generation);
}

NvlinkLayout::Kind board_layout(GpuEntry::Board board, std::size_t gpus) {
  using enum NvlinkLayout::Kind;
  switch (board) {
    case GpuEntry::Board::Hgx: return gpus == 4 ? Mesh : NvSwitch;
    case GpuEntry::Board::NvSwitch: return NvSwitch;
    case GpuEntry::Board::Mesh: return Mesh;
    case GpuEntry::Board::CubeMesh: return gpus == 8 ? CubeMesh : Mesh;
    default: return None;
  }
}

/// Through NVSwitch every pair shows all of a GPU's links, so a row adds up to more than any GPU has.
std::vector<NvlinkBundle> read_cells_as_wiring(const std::vector<NvlinkBundle>& cells, const GpuEntry& gpu,
                                               Notes& notes) {
  constexpr int kMostLinksOfAnyPart = 18;
  std::map<int, int> widest;
  for (const auto& cell : cells) {
    for (const int end : {cell.gpu, cell.peer}) widest[end] = std::max(widest[end], cell.count);
  }
  const std::size_t count = widest.size();
  if (count == 0 || cells.size() != count * (count - 1) / 2) return cells;
  const bool on_switch_board = board_layout(gpu.board, 8) == NvlinkLayout::Kind::NvSwitch;
  const bool shows_all_links = cells.front().count == gpu.part.nvlinks && on_switch_board;
  if (most_nvlinks(cells) <= kMostLinksOfAnyPart && !shows_all_links) return cells;
  notes.assume("nvswitch",
               "the GPUs are joined through NVSwitch, since every pair shows all of a GPU's links");
  std::vector<NvlinkBundle> bundles;
  bundles.reserve(count);
  for (const auto& [end, links] : widest) bundles.push_back({end, NvlinkBundle::kSwitch, links});
  return bundles;
}

void fill_nvlinks(const NodeDraft& draft, const GpuEntry& gpu, NodeSpec& node, Notes& notes) {
  const std::vector<int> gpus = gpu_numbers(node);
  NvlinkLayout layout = draft.nvlink;
  if (layout.place.empty()) layout.place = draft.place;
  if (!layout.kind && draft.nvlinks_unlisted) {
    layout.kind = board_layout(gpu.board, gpus.size());
    if (gpu.part.nvlinks > 0) {
      notes.assume(
          "nvlink-layout",
          fmt::format("NVLink: {}, as is usual for {}; the file lists none. Set node.nvlink to change it",
                      name_of(*layout.kind), gpu.part.name));
    }
  }
  if (!layout.kind && layout.links) throw Error(layout.place, "\"links\" needs a \"kind\", such as nvswitch");
  node.nvlinks = expand_layout(layout, gpus, gpu.part);
  node.domain_nodes = layout.domain_nodes;
  const bool stated_none = layout.kind == NvlinkLayout::Kind::None;
  if (node.nvlinks.empty() && !stated_none && gpus.size() > 1 && gpu.board != GpuEntry::Board::None) {
    notes.warn("nvlink-missing",
               fmt::format("{} GPUs usually have NVLink, but this node has none; set node.nvlink if it does",
                           gpu.part.name));
  }
}

/// Adds the draft's place to the rule's Error.
void check_at(const std::string& place, void (*rule)(const NodeSpec&), const NodeSpec& node) {
  try {
    rule(node);
  } catch (const Error& error) {
    throw Error(place, error.what());
  }
}

/// A damaged listing can put one switch below two NUMA domains.
void check_bus_ids(const NodeSpec& node) {
  std::set<std::int64_t> seen;
  for_each_item(node, [&](const Item& item) {
    if (!item.bus_id.empty() && !seen.insert(parse_bus_id(item.bus_id)).second)
      throw Error(fmt::format("the device {} is in two places of the tree", item.bus_id));
  });
}

void check_stated_numa(const NodeDraft& draft, const NodeSpec& node, Notes& notes) {
  const auto domains = node.bios.numa_per_socket;
  if (!domains) return;
  check_at(
      draft.place, [](const NodeSpec& n) { check_numa_per_socket(numa_per_socket(n), n.cpu); }, node);
  if (with_stated_numa(node) == node) return;
  notes.assume("numa-regrouped",
               fmt::format("each socket's root ports fall in order into {}, as node.bios asks",
                           count_of(*domains, "NUMA domain")));
}

}  // namespace

Bandwidth nic_speed_for(Uplink link) {
  return Bandwidth::from_gbits(std::ldexp(100.0 * link.lanes / 16, link.generation - 3));
}

NodeSpec complete_node(NodeDraft draft, Notes& notes) {
  check_at(draft.place, check_node_limits, {.sockets = draft.sockets});
  const GpuEntry& gpu = draft_gpu(draft, notes);
  notes.merge(draft.notes);
  if (draft.nvlinks_from_matrix)
    draft.nvlink.bundles = read_cells_as_wiring(draft.nvlink.bundles, gpu, notes);
  fit_links_to_part(draft, gpu, notes);
  NodeSpec node{.sockets = draft.sockets};
  node.gpu = gpu.part;
  node.p2p = draft.p2p.value_or(gpu.part.p2p);
  node.gdr = draft.gdr.value_or(gpu.part.gdr);
  for_each_item(node, [&](const Item& item) { node.acs = node.acs || item.acs; });
  if (draft.acs) set_acs(node, *draft.acs);
  node.bios = draft.bios;
  fill_links(draft, gpu, node, notes);
  fill_ports(draft, node, notes);
  check_at(draft.place, check_port_names, node);
  check_at(draft.place, check_bus_ids, node);
  fill_nvlinks(draft, gpu, node, notes);
  node.cpu = draft.cpu ? *draft.cpu : likely_cpu(node, gpu);
  if (!draft.cpu) node.cpu.guessed = true;
  if (node.cpu.guessed)
    notes.assume("cpu-model", fmt::format("CPU model: {}; set node.cpu to change it", node.cpu.name));
  check_stated_numa(draft, node, notes);
  if (!draft.p2p && !node.p2p && gpu_numbers(node).size() > 1) {
    notes.assume("p2p-off",
                 fmt::format("PCIe peer-to-peer is off, as is usual for {}; set node.p2p to change it",
                             gpu.part.name));
  }
  return node;
}

bool is_flat_virtual_tree(const NodeDraft& draft, const NodeSpec& node) {
  bool flat = draft.source != NodeDraft::Source::Written;
  for_each_item(node, [&](const Item& item) {
    if (item.link.c2c) flat = false;
    for_each_below(item.children, [&](const Item& below) {
      if (item.kind == Item::Kind::Switch && below.kind == Item::Kind::Gpu) flat = false;
    });
  });
  const std::size_t gpus = gpu_numbers(node).size();
  // A matrix shows such a board's switches only by way of the NICs.
  const bool shows_switches = draft.source == NodeDraft::Source::Xml || !net_ports(node).empty();
  const bool is_large_board = shows_switches && gpus >= 8 && node.nvlinks.size() >= gpus;
  return flat && gpus > 1 && (draft.looks_virtual || is_large_board);
}

std::vector<std::vector<Item>> group_into_sockets(std::vector<Item> domains, const std::map<int, int>& known,
                                                  const std::optional<CpuPart>& cpu, Notes& notes) {
  unsigned count = 1;
  for (const Item& domain : domains) count = std::max(count, static_cast<unsigned>(domain.number) + 1);
  // A file leaves out domains without devices. AMD has a power of two of them.
  if (!cpu || cpu->vendor != "GenuineIntel") count = std::bit_ceil(count);
  const int per_socket = cpu && cpu->arch == "arm64" ? 1 : static_cast<int>(count + 1) / 2;
  if (per_socket > 1 && domains.size() > 1 && known.empty()) {
    notes.assume(
        "numa-layout",
        fmt::format("two sockets of {} NUMA domains each; the file shows only the domains", per_socket));
  }
  std::vector<std::vector<Item>> sockets;
  std::map<int, std::size_t> position;
  for (Item& domain : domains) {
    const int socket = known.contains(domain.number) ? known.at(domain.number) : domain.number / per_socket;
    const auto [entry, is_new] = position.try_emplace(socket, sockets.size());
    if (is_new) sockets.emplace_back();
    sockets[entry->second].push_back(std::move(domain));
  }
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    if (sockets[i].size() > 1 || sockets[i][0].number != static_cast<int>(i)) continue;
    std::vector<Item> devices = std::move(sockets[i][0].children);
    sockets[i] = std::move(devices);
  }
  return sockets;
}

}  // namespace collsim::detail
