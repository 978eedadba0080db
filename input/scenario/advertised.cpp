#include "input/scenario/advertised.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

bool is_gpu_or_nic(const Item& item) { return item.kind == Item::Kind::Gpu || item.kind == Item::Kind::Nic; }

template <typename Node>
std::set<std::string> device_names(const Node& node) {
  std::set<std::string> names;
  for_each_item(node, [&](const Item& item) {
    if (item.kind == Item::Kind::Gpu) names.insert(fmt::format("gpu{}", item.number));
    for (const NetPort& port : item.ports) names.insert(fmt::format("nic{}", port.number));
  });
  return names;
}

/// Keeps only the named devices, and the switches and domains above them.
void keep_devices(std::vector<Item>& items, const std::set<std::string>& names) {
  for (Item& item : items) {
    keep_devices(item.children, names);
    std::erase_if(item.ports,
                  [&](const NetPort& port) { return !names.contains(fmt::format("nic{}", port.number)); });
  }
  std::erase_if(items, [&](const Item& item) {
    if (item.kind == Item::Kind::Gpu) return !names.contains(fmt::format("gpu{}", item.number));
    return item.ports.empty() && item.children.empty();
  });
}

/// A cloud provider's file names devices by bus id alone. If the wired node has them all, they are those.
void match_by_bus_id(NodeDraft& shown, const NodeSpec& wired, Item::Kind kind) {
  std::map<std::int64_t, const Item*> devices;
  for_each_item(wired, [&](const Item& item) {
    if (item.kind == kind && !item.bus_id.empty()) devices[parse_bus_id(item.bus_id)] = &item;
  });
  std::vector<std::pair<Item*, const Item*>> pairs;
  bool all_match = true;
  for_each_item(shown, [&](Item& item) {
    if (item.kind != kind) return;
    const bool is_bare = item.ports.empty() || item.ports.front().name.empty();
    const auto found =
        item.bus_id.empty() || !is_bare ? devices.end() : devices.find(parse_bus_id(item.bus_id));
    if (found == devices.end()) {
      all_match = false;
    } else {
      pairs.emplace_back(&item, found->second);
      devices.erase(found);
    }
  });
  if (!all_match) return;
  for (const auto& [item, real] : pairs) {
    item->number = real->number;
    item->ports = real->ports;
  }
}

void inherit_device_properties(NodeDraft& shown, const NodeSpec& wired) {
  std::map<int, Uplink> gpu_links;
  std::map<int, std::pair<NetPort, Uplink>> ports;
  for_each_item(wired, [&](const Item& item) {
    if (item.kind == Item::Kind::Gpu) gpu_links[item.number] = item.link;
    for (const NetPort& port : item.ports) ports[port.number] = {port, item.link};
  });
  for_each_item(shown, [&](Item& item) {
    const bool takes_link = is_gpu_or_nic(item) && item.link == kOpenLink && !shown.pcie;
    if (takes_link && item.kind == Item::Kind::Gpu && gpu_links.contains(item.number))
      item.link = gpu_links[item.number];
    for (NetPort& port : item.ports) {
      const auto real = ports.find(port.number);
      if (real == ports.end()) continue;
      if (takes_link) item.link = real->second.second;
      if (port.name.empty() && !real->second.first.name_made_up) port.name = real->second.first.name;
      if (port.speed == Bandwidth() && !shown.nic_speed) port.speed = real->second.first.speed;
    }
  });
}

void drop_absent_devices(NodeDraft& shown, const NodeSpec& wired, Notes& notes) {
  const std::set<std::string> present = device_names(wired);
  std::vector<std::string> absent;
  for (const auto& name : device_names(shown)) {
    if (!present.contains(name)) absent.push_back(name);
  }
  if (absent.empty()) return;
  notes.warn(
      "advertised-devices-absent",
      fmt::format("{} lists devices that the node lacks, which NCCL ignores: {}", shown.place, join(absent)));
  for (auto& socket : shown.sockets) keep_devices(socket, present);
}

void add_missing_devices(NodeDraft& shown, const NodeSpec& wired, Notes& notes) {
  std::set<std::string> missing = device_names(wired);
  for (const auto& name : device_names(shown)) missing.erase(name);
  if (missing.empty()) return;
  notes.assume("advertised-devices-missing",
               fmt::format("NCCL finds the devices that {} leaves out where they are wired: {}", shown.place,
                           join({missing.begin(), missing.end()})));
  for (std::size_t i = 0; i < wired.sockets.size(); ++i) {
    std::vector<Item> items = wired.sockets[i];
    keep_devices(items, missing);
    // The file may already use these switches' names and ids.
    for_each_below(items, [](Item& item) { item.name = item.bus_id = ""; });
    auto& socket = shown.sockets[std::min(i, shown.sockets.size() - 1)];
    for (const Item& item : items) {
      if (item.kind != Item::Kind::Numa) socket.push_back(item);
      if (item.kind == Item::Kind::Numa)
        socket.insert(socket.end(), item.children.begin(), item.children.end());
    }
  }
}

/// NCCL asks the driver for NVLinks unless the file lists them.
void inherit_nvlinks(NodeDraft& shown, const NodeSpec& wired) {
  NvlinkLayout& layout = shown.nvlink;
  if (!layout.kind) {
    layout.kind = wired.nvlinks.empty() ? NvlinkLayout::Kind::None : NvlinkLayout::Kind::Custom;
    layout.bundles = wired.nvlinks;
  }
  if (layout.domain_nodes == 1 && layout.kind != NvlinkLayout::Kind::None)
    layout.domain_nodes = wired.domain_nodes;
  const std::set<std::string> names = device_names(shown);
  const auto is_hidden = [&](int end) {
    return end != NvlinkBundle::kSwitch && !names.contains(fmt::format("gpu{}", end));
  };
  std::erase_if(layout.bundles, [&](const NvlinkBundle& b) { return is_hidden(b.gpu) || is_hidden(b.peer); });
}

}  // namespace

NodeSpec complete_advertised(NodeDraft shown, const NodeDraft& wired_draft, const NodeSpec& wired,
                             bool adds_missing, Notes& notes) {
  if (shown.sockets.empty()) {
    shown.sockets = wired_draft.sockets;
    if (!shown.bios.numa_per_socket) shown.bios.numa_per_socket = wired.bios.numa_per_socket;
  }
  if (shown.source != NodeDraft::Source::Written) {
    if (!shown.nvlink.kind) match_by_bus_id(shown, wired, Item::Kind::Gpu);
    match_by_bus_id(shown, wired, Item::Kind::Nic);
    drop_absent_devices(shown, wired, notes);
  }
  if (adds_missing) add_missing_devices(shown, wired, notes);
  inherit_device_properties(shown, wired);
  inherit_nvlinks(shown, wired);

  // The driver, not the topology, tells NCCL which GPUs these are.
  GpuEntry gpu = wired_draft.gpu ? *wired_draft.gpu : wired_draft.detected_gpu.value_or(GpuEntry{});
  gpu.part = wired.gpu;
  shown.gpu = std::move(gpu);
  if (!shown.cpu) shown.cpu = wired.cpu;
  if (!shown.pcie) shown.pcie = wired_draft.pcie;
  if (!shown.p2p) shown.p2p = wired.p2p;
  if (!shown.gdr) shown.gdr = wired.gdr;
  shown.is_advertised = true;
  Notes own;
  NodeSpec node = complete_node(std::move(shown), own);
  for (const Note& warning : own.warnings) notes.add(warning);
  return node;
}

}  // namespace collsim::detail
