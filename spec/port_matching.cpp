#include "spec/port_matching.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "spec/bonds.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

std::vector<std::string> distinct_in_order(std::vector<std::string> names) {
  std::ranges::sort(names, natural_less);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace

std::vector<NetPort> fabric_ports(const NodeSpec& node) {
  std::vector<NetPort> ports = net_ports(node);
  const auto is_tcp = [](const NetPort& port) { return port.port == 0; };
  if (!std::ranges::all_of(ports, is_tcp)) std::erase_if(ports, is_tcp);
  return ports;
}

PortMatcher::PortMatcher(const SwitchGraph& graph, const NodeSpec& node, int planes)
    : ports_(fabric_ports(node)), split_(std::ranges::all_of(ports_, is_bond)) {
  constexpr std::size_t kKindsOfHost = 16;
  for_each_item(node, [&](const Item& item) {
    split_ = split_ || (planes > 1 && item.ports.size() == 1 && item.ports.front().port > 0);
  });
  std::map<Names, int> counts;
  for (const SwitchGraph::Host& host : graph.hosts) {
    Names names = cable_names(host);
    names.insert(names.end(), host.inactive.begin(), host.inactive.end());
    if (!host.name.empty()) ++counts[distinct_in_order(std::move(names))];
  }
  for (const auto& entry : counts) usual_.push_back(entry.first);
  std::ranges::stable_sort(usual_, std::greater<>(),
                           [&](const Names& names) { return std::pair(counts.at(names), names.size()); });
  usual_.resize(std::min(usual_.size(), kKindsOfHost));
  weigh_adapters(graph);
}

void PortMatcher::weigh_adapters(const SwitchGraph& graph) {
  std::map<int, int> strangers;
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (host.name.empty() || 2 * host.cables.size() > ports_.size()) continue;
    for (const SwitchGraph::HostCable& cable : host.cables) ++strangers[cable.to.index];
  }
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (host.cables.size() <= ports_.size()) continue;
    const Names names = cable_names(host);
    for (std::size_t cable = 0; cable < names.size(); ++cable) {
      AdapterSigns& signs = signs_[names[cable]];
      signs.fastest = std::max(signs.fastest, host.cables[cable].rate);
      signs.strangers = std::max(signs.strangers, strangers[host.cables[cable].to.index]);
    }
  }
}

PortMatcher::Names PortMatcher::without_surplus(Names names) const {
  if (names.size() <= ports_.size()) return names;
  const auto signs_of = [&](const std::string& name) {
    return signs_.contains(name) ? signs_.at(name) : AdapterSigns();
  };
  Bandwidth fastest;
  for (const std::string& name : names) fastest = std::max(fastest, signs_of(name).fastest);
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    const AdapterSigns signs = signs_of(name);
    // A single stranger is the fabric's manager.
    const int servers = signs.strangers > 1 ? signs.strangers : 0;
    return std::pair((signs.fastest < fastest ? 1 : 0) + (servers > 0 ? 1 : 0), servers);
  });
  names.resize(ports_.size());
  return distinct_in_order(std::move(names));
}

PortMatcher::Names PortMatcher::cable_names(const SwitchGraph::Host& host) const {
  Names names;
  for (const SwitchGraph::HostCable& cable : host.cables) {
    const auto is_of_bond = [&] {
      const auto port = port_named(cable.adapter);
      return port && is_bond(ports_[*port]);
    };
    const bool again = !split_ && std::ranges::count(names, cable.adapter) > 0 && !is_of_bond();
    names.push_back(again ? cable.adapter + ":" + std::to_string(cable.adapter_port) : cable.adapter);
  }
  return names;
}

std::optional<int> PortMatcher::port_named(const std::string& name) const {
  const auto first = [&](const auto& fits) {
    const auto found = std::ranges::find_if(ports_, fits);
    return found == ports_.end() ? std::nullopt : std::optional(static_cast<int>(found - ports_.begin()));
  };
  if (const auto numbered =
          first([&](const NetPort& port) { return name == "nic" + std::to_string(port.number); }))
    return numbered;
  if (const auto named =
          first([&](const NetPort& port) { return port.name == name || port.name == name + ":1"; }))
    return named;
  // Mellanox's start-up script counts adapters from 1, so its HCA-6 is mlx5_5.
  const auto counted = name.starts_with("HCA-") ? parse_integer(name.substr(4)) : std::nullopt;
  if (!counted || *counted < 1) return std::nullopt;
  return first([&](const NetPort& port) { return port.name.ends_with("_" + std::to_string(*counted - 1)); });
}

PortMatch PortMatcher::match(const SwitchGraph::Host& host) const {
  const Names names = cable_names(host);
  const Names own = distinct_in_order(names);
  const auto like = std::ranges::find_if(
      usual_, [&](const Names& usual) { return std::ranges::includes(usual, own, natural_less); });
  const Names& all = like == usual_.end() ? own : *like;
  std::set<int> found;
  std::vector<std::optional<int>> by_name;
  for (const std::string& name : all) {
    const auto port = port_named(name);
    by_name.push_back(port && found.insert(*port).second ? port : std::nullopt);
  }
  PortMatch match{.by_name = found.size() == std::min(all.size(), ports_.size())};
  const Names matched = match.by_name ? all : without_surplus(all);
  for (const std::string& name : names) {
    const auto place = static_cast<int>(std::ranges::find(matched, name) - matched.begin());
    const auto in_order = place < std::ssize(matched) ? std::optional(place) : std::nullopt;
    match.port_of_cable.push_back(match.by_name ? by_name[place] : in_order);
  }
  return match;
}

}  // namespace collsim::detail
