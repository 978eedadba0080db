#include "spec/validate_fabric.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "core/text.hpp"
#include "spec/cables.hpp"
#include "spec/faults.hpp"
#include "spec/hosts.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace {

void validate_name(const std::string& name, std::unordered_set<std::string>& taken, const Member& at) {
  if (name.empty() || name.size() > kMaxNameLength)
    at.fail(fmt::format("a name has 1 to {} characters (the limit), unlike {}", kMaxNameLength, quote(name)));
  if (!taken.insert(to_lower(name)).second) at.fail(fmt::format("{} is listed twice", quote(name)));
}

void validate_cables(const SwitchGraph& graph, const Member& at) {
  std::vector<SwitchGraph::SwitchPort> ports;
  const auto take = [&](SwitchGraph::SwitchPort port, Bandwidth rate) {
    at.expect(port.index, ValueRange<int>{0, static_cast<int>(graph.switches.size()) - 1});
    at.expect(port.port, kSwitchPortRange);
    if (!graph.placement_only) at.expect(rate);
    ports.push_back(port);
  };
  for (const SwitchGraph::Trunk& trunk : graph.trunks) {
    take(trunk.a, trunk.rate);
    take(trunk.b, trunk.rate);
  }
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (host.cables.size() > kMaxPortsPerNode) {
      at.fail(fmt::format("{} has more than the limit of {} ports; several machines may share that name",
                          quote(host.name), kMaxPortsPerNode));
    }
    for (const SwitchGraph::HostCable& cable : host.cables) {
      take(cable.to, cable.rate);
      at.expect(cable.adapter_port, kSwitchPortRange);
    }
  }
  std::ranges::sort(ports);
  if (const auto twice = std::ranges::adjacent_find(ports); twice != ports.end())
    at.fail(fmt::format("two cables end at {}", quote(port_label(graph, *twice))));
}

void validate_no_cycle(const SwitchGraph& graph, const Member& at) {
  std::vector<std::string> left = graph.switches;
  for (const int index : bottom_up_order(graph)) left[index].clear();
  std::erase(left, "");
  if (!left.empty()) at.fail("switches are listed below each other in a cycle, among " + some_names(left));
}

void validate_planes(const NodeSpec& node, int planes, const Member& at) {
  at.expect(planes, kPlanesRange);
  for_each_item(node, [&](const Item& item) {
    if (item.ports.size() <= 1 || item.ports.size() % planes == 0 || item.ports.front().port == 0) return;
    at.fail(fmt::format("the {} ports of nic{}'s card do not divide among {} planes", item.ports.size(),
                        item.ports.front().number, planes));
  });
}

void validate_hosts(const Scenario& scenario) {
  const Member at = Member() / "hosts";
  std::unordered_set<std::string> taken;
  for (const std::string& host : scenario.hosts) validate_name(host, taken, at);
  if (scenario.hosts.empty() && !scenario.fabric.graph) return;
  if (const auto named = std::ssize(job_hosts(scenario)); named < scenario.nodes) {
    (Member() / "nodes")
        .fail(fmt::format("the job has {} nodes, but {} names only {} hosts{}", scenario.nodes,
                          scenario.hosts.empty() ? "the fabric" : "\"hosts\"", named,
                          scenario.hosts.empty() ? " that can be this node; --hosts takes any" : ""));
  }
  if (!scenario.fabric.graph) return;
  const HostIndex known(*scenario.fabric.graph);
  std::vector<std::string> unknown;
  std::unordered_set<int> used;
  for (const std::string& host : scenario.hosts) {
    const auto found = known.find(host);
    if (!found) unknown.push_back(host);
    if (found && !used.insert(*found).second) at.fail(fmt::format("{} is listed twice", quote(host)));
  }
  if (unknown.empty()) return;
  at.fail(
      fmt::format("the fabric has no host {}{}", some_names(unknown), suggestion(unknown[0], known.names())));
}

}  // namespace

void validate_graph(const SwitchGraph& graph, const Member& at) {
  if (graph.switches.size() > kMaxSwitches || std::max(cable_count(graph), graph.hosts.size()) > kMaxCables)
    at.fail(
        fmt::format("the fabric is above the limits of {} switches and {} cables", kMaxSwitches, kMaxCables));
  std::unordered_set<std::string> switches;
  for (const std::string& name : graph.switches) validate_name(name, switches, at);
  std::unordered_set<std::string> hosts;
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (!host.name.empty()) validate_name(host.name, hosts, at);
  }
  validate_cables(graph, at);
  if (graph.placement_only) validate_no_cycle(graph, at);
}

void validate_fabric(const Scenario& scenario) {
  const FabricSpec& fabric = scenario.fabric;
  const Member at = Member() / "fabric";
  (at / "kind").expect_enum(fabric.kind, fabric_kind_names().size());
  (at / "layout").expect_enum(fabric.layout, fabric_layout_names().size());
  (at / "routing").expect_enum(fabric.routing, fabric_routing_names().size());
  if (fabric.nodes_per_leaf) (at / "nodes_per_leaf").expect(*fabric.nodes_per_leaf, kNodesRange);
  if (fabric.nodes_per_group) (at / "nodes_per_group").expect(*fabric.nodes_per_group, kNodesRange);
  if (fabric.radix) (at / "radix").expect(*fabric.radix, kRadixRange);
  (at / "oversubscription").expect(fabric.oversubscription, kRatioRange);
  validate_planes(scenario.node, fabric.planes, at / "planes");
  if (fabric.graph) validate_graph(*fabric.graph, at / "graph");
  validate_hosts(scenario);
}

void validate_switch_fault(const Fault& fault, const Member& at) {
  if (fault.fabric_switch.empty()) at.fail("a \"port\" is a switch's; name the \"switch\" too");
  if (fault.node || !fault.host.empty() || !fault.device.empty())
    at.fail("a fault names a \"switch\" of the fabric, or else a host and its \"device\", not both");
  if (fault.port) (at / "port").expect(*fault.port, kSwitchPortRange);
  for (const FaultEffect& effect : fault_effects()) {
    if (!effect.is_in(fault) || effect.on_cables) continue;
    (at / effect.key)
        .fail(fmt::format("only {} apply to a switch or a cable",
                          effect_keys([](const FaultEffect& other) { return other.on_cables; })));
  }
}

}  // namespace collsim::detail
