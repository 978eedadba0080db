#include "analysis/explain/nic_moves.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/explain/devices.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// The items under one switch, NUMA domain or socket.
using Siblings = std::vector<Item>;

/// Where GPUs of the job hang.
struct SwitchCount {
  int first_gpu = 0;
  int gpus = 0;
  int nics = 0;
};

void for_each_siblings(Siblings& items, const auto& visit) {
  visit(items);
  for (Item& item : items) for_each_siblings(item.children, visit);
}

void for_each_siblings(NodeSpec& node, const auto& visit) {
  for (Siblings& socket : node.sockets) for_each_siblings(socket, visit);
}

bool is_nic_item(const Item& item) { return item.kind == Item::Kind::Nic; }

std::string nic_item_label(const Item& nic) {
  return device_label({.kind = Vertex::Kind::Nic, .name = nic.ports.front().name, .ports = nic.ports});
}

bool holds_gpu(const Item& item) {
  return item.kind == Item::Kind::Gpu || std::ranges::any_of(item.children, holds_gpu);
}

/// Slower NICs usually serve storage or management, and stay where they are.
auto is_fastest_nic_of(const NodeSpec& node) {
  Bandwidth fastest;
  for (const NetPort& port : net_ports(node)) fastest = std::max(fastest, port.speed);
  return [fastest](const Item& item) { return is_nic_item(item) && item.ports.front().speed == fastest; };
}

SwitchCount count_devices(const Siblings& items, const std::vector<int>& devices,
                          const auto& is_counted_nic) {
  SwitchCount count;
  for (const Item& item : items) {
    if (is_counted_nic(item)) ++count.nics;
    if (item.kind != Item::Kind::Gpu || std::ranges::count(devices, item.number) == 0) continue;
    if (count.gpus++ == 0) count.first_gpu = item.number;
  }
  return count;
}

/// Returns the GPU that it now sits beside.
int place_nic(NodeSpec& node, Item nic, const std::vector<int>& devices, const auto& is_counted_nic) {
  Siblings* emptiest = nullptr;
  SwitchCount best;
  for_each_siblings(node, [&](Siblings& items) {
    const SwitchCount count = count_devices(items, devices, is_counted_nic);
    if (count.gpus == 0 || (emptiest != nullptr && count.nics * best.gpus >= best.nics * count.gpus)) return;
    emptiest = &items;
    best = count;
  });
  nic.bus_id.clear();
  if (emptiest != nullptr) emptiest->push_back(std::move(nic));
  return best.first_gpu;
}

std::vector<Item> counted_nics(const NodeSpec& node, const auto& is_counted_nic) {
  std::vector<Item> nics;
  for_each_item(node, [&](const Item& item) {
    if (is_counted_nic(item)) nics.push_back(item);
  });
  return nics;
}

}  // namespace

std::optional<NodeEdit> unnest_nics(const NodeSpec& node, int staying) {
  NodeEdit edit{.node = node};
  std::vector<std::string> moves;
  for_each_siblings(edit.node, [&](Siblings& items) {
    Siblings lifted;
    for (Item& item : items) {
      if (item.kind != Item::Kind::Switch || holds_gpu(item) ||
          std::ranges::count_if(item.children, is_nic_item) < 2)
        continue;
      Siblings kept;
      std::vector<std::string> names;
      for (Item& child : item.children) {
        const bool moves_up = is_nic_item(child) && std::ranges::count_if(kept, is_nic_item) >= staying;
        if (moves_up) names.push_back(nic_item_label(child));
        (moves_up ? lifted : kept).push_back(std::move(child));
      }
      item.children = std::move(kept);
      moves.push_back(
          fmt::format("{} out from behind {}", in_words(names),
                      switch_label(item).empty() ? "the NICs' switch" : "switch " + switch_label(item)));
    }
    for (Item& nic : lifted) nic.bus_id.clear();
    items.insert(items.end(), lifted.begin(), lifted.end());
  });
  if (moves.empty()) return std::nullopt;
  edit.text = "move " + in_words(moves);
  return edit;
}

std::optional<NodeEdit> spread_nics(const NodeSpec& node, const std::vector<int>& devices) {
  const auto is_counted_nic = is_fastest_nic_of(node);
  // A job on some of the GPUs needs no more than a NIC for each.
  const auto all = std::ssize(counted_nics(node, is_counted_nic));
  const auto needed = devices.size() < gpu_numbers(node).size() ? std::min(all, std::ssize(devices)) : all;
  NodeEdit edit{.node = node};
  std::ptrdiff_t placed = 0;
  for_each_siblings(edit.node, [&](const Siblings& items) {
    const SwitchCount count = count_devices(items, devices, is_counted_nic);
    placed += std::min<std::ptrdiff_t>(count.nics, divide_up(needed * count.gpus, std::ssize(devices)));
  });
  std::vector<Item> loose;
  for_each_siblings(edit.node, [&](Siblings& items) {
    const SwitchCount count = count_devices(items, devices, is_counted_nic);
    auto room = divide_up(needed * count.gpus, std::ssize(devices));
    std::erase_if(items, [&](const Item& item) {
      if (!is_counted_nic(item) || room-- > 0 || placed + std::ssize(loose) >= needed) return false;
      loose.push_back(item);
      return true;
    });
  });
  if (loose.empty()) return std::nullopt;
  std::vector<std::string> moves;
  moves.reserve(loose.size());
  for (const Item& nic : loose) {
    moves.push_back(fmt::format("{} next to gpu{}", nic_item_label(nic),
                                place_nic(edit.node, nic, devices, is_counted_nic)));
  }
  edit.text = "move " + in_words(moves);
  return edit;
}

std::optional<NodeEdit> add_nics(const NodeSpec& node, const std::vector<int>& devices) {
  const auto is_counted_nic = is_fastest_nic_of(node);
  const std::vector<Item> nics = counted_nics(node, is_counted_nic);
  const auto added = std::min(std::ssize(nics), std::ssize(devices) - std::ssize(nics));
  if (added <= 0) return std::nullopt;
  NodeEdit edit{.node = node};
  const Bandwidth speed = nics[0].ports[0].speed;
  std::vector<int> neighbours;
  for (std::ptrdiff_t count = 0; count < added; ++count) {
    const int number = net_ports(edit.node).back().number + 1;
    const NetPort port{.number = number, .name = fmt::format("added_{}", number), .speed = speed};
    const int gpu = place_nic(edit.node, {.kind = Item::Kind::Nic, .link = nics[0].link, .ports = {port}},
                              devices, is_counted_nic);
    if (std::ranges::count(neighbours, gpu) == 0) neighbours.push_back(gpu);
  }
  edit.text = fmt::format("add {} of {:g} Gb/s to each node, next to {}", count_of(added, "NIC"),
                          speed.gbits(), gpus_in_words(neighbours));
  return edit;
}

}  // namespace collsim::detail
