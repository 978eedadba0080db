#include "topology/fabric/cabling.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "spec/hosts.hpp"
#include "spec/names.hpp"
#include "topology/fabric/graph/levels.hpp"
#include "topology/fabric/planned/layouts.hpp"

namespace collsim::detail {
namespace {

Cabling planned_cabling(const Scenario& scenario, std::vector<std::string> hosts) {
  const FabricSpec& fabric = scenario.fabric;
  const std::vector<PortRates> planes = ports_by_plane(scenario.node, fabric.planes);
  if (planes.front().empty()) throw Error("the node has no NIC, so there is no fabric");
  for (auto node = std::ssize(hosts); node < scenario.nodes; ++node)
    hosts.push_back(fmt::format("node{}", node));
  FabricSpec sized = fabric;
  sized.radix = radix_of(fabric, scenario.node);
  const auto lay = has_switches(fabric)                             ? lay_placement
                   : fabric.layout == FabricSpec::Layout::Dragonfly ? lay_dragonfly
                                                                    : lay_fat_tree;
  GraphBuilder builder(hosts, fabric.planes);
  Cabling cabling{.hosts = std::move(hosts), .radix = has_switches(fabric) ? std::nullopt : sized.radix};
  for (int plane = 0; plane < fabric.planes; ++plane) {
    builder.start_plane(plane);
    cabling.description = lay(sized, planes[plane], builder) + planes_text(fabric.planes);
  }
  cabling.groups = builder.groups();
  cabling.graph = std::make_shared<SwitchGraph>(std::move(builder).finish());
  cabling.levels =
      cabling.groups.empty() ? switch_levels(*cabling.graph) : std::vector<int>(cabling.groups.size());
  return cabling;
}

}  // namespace

bool has_switches(const FabricSpec& fabric) { return fabric.graph && !fabric.graph->switches.empty(); }

std::string routing_name(FabricSpec::Routing routing) {
  return routing == FabricSpec::Routing::Ecmp ? "ECMP"
                                              : fabric_routing_names().at(static_cast<std::size_t>(routing));
}

Cabling cabling_of(const Scenario& scenario) {
  const FabricSpec& fabric = scenario.fabric;
  if (!has_switches(fabric) || fabric.graph->placement_only)
    return planned_cabling(scenario, job_hosts(scenario));
  Cabling cabling{
      .graph = fabric.graph, .levels = switch_levels(*fabric.graph), .hosts = job_hosts(scenario)};
  cabling.description =
      fmt::format("the fabric is as given, with {} routing over the shortest up-and-down paths",
                  routing_name(fabric.routing));
  return cabling;
}

}  // namespace collsim::detail
