#include "analysis/fabric/parts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace collsim::detail {
namespace {

/// Tier 0 holds the hosts' cables.
std::string cable_role(int tier, bool dragonfly) {
  if (tier == 0) return dragonfly ? "host to switch" : "host to leaf";
  if (dragonfly) return tier == 1 ? "local" : "global";
  return level_name(tier - 1) + " to " + level_name(tier);
}

}  // namespace

std::string level_name(int level) {
  constexpr std::array<const char*, 3> kNames = {"leaf", "spine", "core"};
  return level < std::ssize(kNames) ? kNames.at(level) : fmt::format("level {}", level + 1);
}

FabricParts parts_to_buy(const Cabling& planned, Notes& notes) {
  const SwitchGraph& graph = *planned.graph;
  const bool dragonfly = !planned.groups.empty();
  std::vector<int> used(graph.switches.size());
  std::map<std::pair<int, Bandwidth>, int> cables;
  for (const SwitchGraph::Host& host : graph.hosts) {
    for (const SwitchGraph::HostCable& cable : host.cables) {
      ++used[cable.to.index];
      ++cables[{0, cable.rate}];
    }
  }
  const int most_hosts = std::ranges::max(used);
  for (const auto& [a, b, rate] : graph.trunks) {
    ++used[a.index];
    ++used[b.index];
    const int tier =
        dragonfly ? (planned.groups[a.index] == planned.groups[b.index] ? 1 : 2) : planned.levels[b.index];
    ++cables[{tier, rate}];
  }
  FabricParts parts;
  for (const auto& [kind, count] : cables)
    parts.cables.push_back({cable_role(kind.first, dragonfly), kind.second, count});
  parts.switches.resize(std::ranges::max(planned.levels) + 1);
  for (std::size_t index = 0; index < used.size(); ++index) {
    FabricParts::Switches& kind = parts.switches[planned.levels[index]];
    kind = {dragonfly ? "group" : level_name(planned.levels[index]), kind.count + 1, *planned.radix,
            std::max(kind.ports_used, used[index])};
  }
  for (const FabricParts::Switches& kind : parts.switches) {
    if (kind.ports_used <= kind.ports) continue;
    notes.warn("radix-too-small", fmt::format("a {} switch needs {} ports, but fabric.radix is {}", kind.role,
                                              kind.ports_used, kind.ports));
  }
  if (!dragonfly && parts.switches.front().ports_used > 2 * most_hosts) {
    notes.assume("leaves-not-full",
                 "the leaves have uplinks for more nodes than there are; a lower "
                 "fabric.nodes_per_leaf needs fewer spines and cables");
  }
  return parts;
}

}  // namespace collsim::detail
