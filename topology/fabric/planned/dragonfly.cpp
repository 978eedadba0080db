// Every switch has hosts. The switches of a group are all joined, and so are the groups.
#include <fmt/format.h>

#include <algorithm>

#include "topology/fabric/cabling.hpp"
#include "topology/fabric/planned/layouts.hpp"

namespace collsim::detail {
namespace {

/// By default a quarter of a switch's ports go to hosts, half to its group and a quarter to other groups.
struct DragonflyShape {
  DragonflyShape(const FabricSpec& fabric, int nodes, const PortRates& ports) {
    const int radix = *fabric.radix;
    const auto per_node = static_cast<int>(ports.size());
    Bandwidth node_rate;
    for (const auto& port : ports) {
      rate = std::max(rate, port.second);
      node_rate += port.second;
    }
    nodes_per_switch = fabric.nodes_per_leaf.value_or(std::max(1, radix / 4 / per_node));
    const std::int64_t fewest = divide_up(nodes, nodes_per_switch);
    const std::int64_t largest_group = std::max(1, radix / 2);
    nodes_per_group = fabric.nodes_per_group.value_or(divide_up(fewest, divide_up(fewest, largest_group)) *
                                                      nodes_per_switch);
    groups = divide_up(nodes, nodes_per_group);
    switches = divide_up(std::min<std::int64_t>(nodes, nodes_per_group), nodes_per_switch);

    // Twice what the hosts can send, since a detour inside the group takes two cables.
    const std::int64_t wanted = divide_up(2 * std::int64_t{nodes_per_switch} * per_node, switches);
    local_cables =
        std::max<std::int64_t>(1, std::min(wanted, largest_group / std::max<std::int64_t>(1, switches - 1)));
    const double leaving = node_rate / rate * nodes_per_group / fabric.oversubscription;
    global_cables =
        std::max<std::int64_t>(1, static_cast<std::int64_t>(leaving) / std::max<std::int64_t>(1, groups - 1));
    taper = node_rate / rate * nodes_per_group / (global_cables * std::max<std::int64_t>(1, groups - 1));
  }

  Bandwidth rate;
  int nodes_per_switch = 1;
  std::int64_t nodes_per_group = 1;
  std::int64_t groups = 1;
  /// Of a group.
  std::int64_t switches = 1;
  /// Between two switches of a group, and between two groups.
  std::int64_t local_cables = 1;
  std::int64_t global_cables = 1;
  /// The oversubscription that whole cables make.
  double taper = 1;
};

/// Each group deals its cables to its switches in turn.
void join_groups(const DragonflyShape& shape, const std::vector<int>& firsts, GraphBuilder& builder) {
  std::vector<std::int64_t> dealt(shape.groups);
  const auto next_switch = [&](int group) { return firsts[group] + dealt[group]++ % shape.switches; };
  for (int a = 0; a < shape.groups; ++a) {
    for (int b = a + 1; b < shape.groups; ++b) {
      for (int cable = 0; cable < shape.global_cables; ++cable)
        builder.connect(next_switch(a), next_switch(b), shape.rate);
    }
  }
}

}  // namespace

std::string lay_dragonfly(const FabricSpec& fabric, const PortRates& ports, GraphBuilder& builder) {
  const DragonflyShape shape(fabric, builder.nodes(), ports);
  std::vector<int> firsts;
  for (int group = 0; group < shape.groups; ++group) {
    firsts.push_back(builder.add_switches(fmt::format("group{}/switch", group), shape.switches));
    builder.end_group();
  }
  for (int node = 0; node < builder.nodes(); ++node) {
    const int leaf =
        firsts[node / shape.nodes_per_group] + node % shape.nodes_per_group / shape.nodes_per_switch;
    for (const auto& [number, rate] : ports) builder.connect_host({node, number}, leaf, rate);
  }
  for (const int first : firsts) {
    for (int a = 0; a < shape.switches; ++a) {
      for (int b = a + 1; b < shape.switches; ++b)
        builder.connect(first + a, first + b, shape.rate, shape.local_cables);
    }
  }
  join_groups(shape, firsts, builder);
  const bool adaptive = fabric.routing == FabricSpec::Routing::Adaptive;
  return fmt::format("the fabric is a dragonfly of {}-port switches: {} nodes per switch, {}, {} routing {}",
                     *fabric.radix, shape.nodes_per_switch,
                     shape.groups == 1 ? "one group"
                                       : fmt::format("{} groups of {} nodes, {:.3g}:1 between them",
                                                     shape.groups, shape.nodes_per_group, shape.taper),
                     routing_name(fabric.routing),
                     adaptive ? "that detours where cables are full" : "over the shortest paths");
}

}  // namespace collsim::detail
