#include "spec/hosts.hpp"

#include <algorithm>

#include <set>
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "spec/port_matching.hpp"

namespace collsim::detail {
namespace {

std::vector<std::string> host_names_in(const SwitchGraph& graph) {
  return mapped(graph.hosts, &SwitchGraph::Host::name);
}

/// Removes a leading number, and returns its digits without leading zeros.
std::string_view take_digits(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  while (digits.size() > 1 && digits.front() == '0') digits.remove_prefix(1);
  return digits;
}

}  // namespace

HostIndex::HostIndex(const SwitchGraph& graph) : HostIndex(host_names_in(graph)) {}

HostIndex::HostIndex(std::vector<std::string> names) : names_(std::move(names)) {
  for (int host = 0; host < std::ssize(names_); ++host) {
    const std::string name = to_lower(names_[host]);
    if (name.empty()) continue;
    by_name_.try_emplace(name, host);
    const auto dot = name.find('.');
    if (dot == std::string::npos) continue;
    if (const auto [known, is_new] = by_short_name_.try_emplace(name.substr(0, dot), host); !is_new)
      known->second = kSeveral;
  }
}

std::optional<int> HostIndex::find(std::string_view name) const {
  const std::string wanted = to_lower(name);
  if (const auto exact = by_name_.find(wanted); exact != by_name_.end()) return exact->second;
  const auto dot = wanted.find('.');
  const auto& others = dot == std::string::npos ? by_short_name_ : by_name_;
  const auto found = others.find(wanted.substr(0, dot));
  return found == others.end() || found->second == kSeveral ? std::nullopt : std::optional(found->second);
}

FabricHosts fabric_hosts(const Scenario& scenario) {
  if (!scenario.fabric.graph) return {};
  const SwitchGraph& graph = *scenario.fabric.graph;
  std::size_t most = 0;
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (!host.name.empty()) most = std::max(most, host.cables.size());
  }
  // Some of the node's NICs may lead to another fabric.
  const std::size_t wanted =
      graph.placement_only ? 0 : std::min(most, fabric_ports(scenario.node).size() * scenario.fabric.planes);
  const auto has_most = [&](const SwitchGraph::Host& host) {
    return wanted == 0 || 2 * host.cables.size() > wanted;
  };
  std::set<std::string> shapes;
  if (!std::ranges::all_of(graph.hosts, has_most)) {
    for (const SwitchGraph::Host& host : graph.hosts) {
      if (has_most(host)) shapes.insert(shape_of_name(host.name));
    }
  }
  FabricHosts hosts;
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (host.name.empty() || (!has_most(host) && !shapes.contains(shape_of_name(host.name)))) continue;
    (2 * host.cables.size() >= wanted ? hosts.nodes : hosts.stranded).push_back(host.name);
  }
  return hosts;
}

std::vector<std::string> ordered_hosts(const Scenario& scenario) {
  if (!scenario.hosts.empty()) return scenario.hosts;
  auto [hosts, stranded] = fabric_hosts(scenario);
  hosts.insert(hosts.end(), stranded.begin(), stranded.end());
  return hosts;
}

std::string shape_of_name(std::string_view name) {
  std::string shape;
  for (const char letter : name) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !shape.ends_with('#')) shape += is_digit ? '#' : letter;
  }
  return shape;
}

std::vector<std::string> job_hosts(const Scenario& scenario) {
  std::vector<std::string> names = scenario.hosts.empty() ? fabric_hosts(scenario).nodes : scenario.hosts;
  if (std::ssize(names) > scenario.nodes) names.resize(scenario.nodes);
  return names;
}

std::string some_names(const std::vector<std::string>& names) {
  constexpr std::ptrdiff_t kMostListed = 9;
  return in_words(mapped(names, quote), kMostListed);
}

bool natural_less(std::string_view a, std::string_view b) {
  const bool spelt_first = a < b;
  const auto starts_number = [](std::string_view text) { return text.front() >= '0' && text.front() <= '9'; };
  while (!a.empty() && !b.empty()) {
    if (starts_number(a) && starts_number(b)) {
      const std::string_view left = take_digits(a);
      const std::string_view right = take_digits(b);
      if (left != right) return std::pair(left.size(), left) < std::pair(right.size(), right);
      continue;
    }
    if (a.front() != b.front()) return a.front() < b.front();
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  return a.empty() == b.empty() ? spelt_first : a.empty();
}

}  // namespace collsim::detail
