#include "topology/fabric/placing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "spec/bonds.hpp"
#include "spec/hosts.hpp"
#include "topology/fabric/fat_tree.hpp"
#include "topology/fabric/graph/bundles.hpp"
#include "topology/fabric/graph/graph_fabric.hpp"
#include "topology/fabric/planes.hpp"

namespace collsim::detail {
namespace {

/// Empty unless the fabric names the block of one of the job's hosts. A host without one is alone.
std::vector<int> blocks_of_job(const Scenario& scenario) {
  const SwitchGraph& graph = *scenario.fabric.graph;
  const HostIndex known(graph);
  std::map<std::string, std::vector<int>> members;
  std::vector<int> domains;
  for (const std::string& host : job_hosts(scenario)) {
    const auto node = static_cast<int>(domains.size());
    const std::string& block = graph.hosts[*known.find(host)].block;
    if (!block.empty()) members[block].push_back(node);
    domains.push_back(block.empty() ? node : members[block].front());
  }
  for (const auto& [block, nodes] : members) {
    if (scenario.node.domain_nodes == 1 || std::ssize(nodes) <= scenario.node.domain_nodes) continue;
    throw Error(
        fmt::format("the job has {} hosts in the block {}, but an NVLink domain holds {}; set "
                    "/node/nvlink/domain_nodes, or list the smallest blocks",
                    nodes.size(), quote(block), scenario.node.domain_nodes));
  }
  return members.empty() ? std::vector<int>() : domains;
}

void find_nvlink_domains(const Scenario& scenario, Cluster& cluster) {
  const int span = scenario.node.domain_nodes;
  const std::vector<int> blocks = scenario.fabric.graph ? blocks_of_job(scenario) : std::vector<int>();
  if (blocks.empty()) {
    if (span > 1 && (scenario.fabric.graph || !scenario.hosts.empty())) {
      cluster.notes.assume("nvlink-domains",
                           fmt::format("each {} consecutive hosts of the job share an NVLink domain", span));
    }
  } else if (span == 1) {
    cluster.notes.warn("blocks-unused",
                       "Slurm's blocks change nothing, since this node's NVLink does not reach "
                       "other nodes (node.nvlink.domain_nodes is 1)");
  } else {
    cluster.nvlink_domains = blocks;
    cluster.notes.assume(
        "nvlink-domains",
        fmt::format("each of Slurm's blocks is an NVLink domain{}",
                    has_switches(scenario.fabric)
                        ? ""
                        : "; it names no switches, so the hosts fill a planned fabric in rank order"));
  }
}

bool spans_domains(const Scenario& scenario, const Cluster& cluster) {
  const std::vector<int>& domains = cluster.nvlink_domains;
  if (domains.empty()) return scenario.nodes > scenario.node.domain_nodes;
  return std::ranges::count(domains, domains.front()) < std::ssize(domains);
}

/// Some island must reach every host.
void require_connected(const Scenario& scenario, const Cabling& cabling,
                       const std::vector<SwitchGraph::Trunk>& trunks, const JobPorts& ports) {
  const std::vector<int> islands = BundleGraph(cabling.graph->switches.size(), trunks).islands();
  std::map<int, std::set<int>> nodes_on;
  for (int node = 0; node < scenario.nodes; ++node) {
    for (const auto& nic : ports.lanes[node]) {
      for (const Lane& lane : nic) nodes_on[islands[lane.leaf]].insert(node);
    }
  }
  std::set<int> most;
  for (const auto& [island, nodes] : nodes_on) {
    if (nodes.size() > most.size() || (nodes.size() == most.size() && nodes < most)) most = nodes;
  }
  if (std::ssize(most) == scenario.nodes) return;
  std::vector<std::string> joined;
  std::vector<std::string> apart;
  for (int node = 0; node < scenario.nodes; ++node)
    (most.contains(node) ? joined : apart).push_back(cabling.hosts[node]);
  const bool from_slurm = has_switches(scenario.fabric) && scenario.fabric.graph->placement_only;
  throw Error(
      fmt::format("the fabric does not connect {} to {}; choose other hosts with --hosts{}",
                  some_names(apart), joined.empty() ? "any switch" : some_names(joined),
                  from_slurm ? ", or add a line `SwitchName=root Switches=...` above their switches" : ""));
}

void note_default_hosts(const Scenario& scenario, Notes& notes) {
  notes.assume("job-hosts",
               fmt::format("the job runs on {} (--hosts says otherwise)", some_names(job_hosts(scenario))));
  const HostIndex nodes(fabric_hosts(scenario).nodes);
  std::vector<std::string> others;
  for (const SwitchGraph::Host& host : scenario.fabric.graph->hosts) {
    if (!host.name.empty() && !nodes.find(host.name)) others.push_back(host.name);
  }
  if (others.empty()) return;
  notes.assume("hosts-left-out",
               "hosts with too few cables to be this node are left out: " + some_names(others));
}

}  // namespace

std::vector<Fault> place_on_fabric(const Scenario& scenario, Cluster& cluster) {
  const FabricSpec& fabric = scenario.fabric;
  if (fabric.graph && scenario.hosts.empty()) note_default_hosts(scenario, cluster.notes);
  if (scenario.nodes > 1) find_nvlink_domains(scenario, cluster);
  const bool needs_graph = has_switches(fabric) || fabric.layout == FabricSpec::Layout::Dragonfly ||
                           std::ranges::any_of(scenario.faults, names_a_switch);
  if (scenario.nodes == 1 || net_ports(scenario.node).empty()) return {};
  if (!needs_graph) {
    if (fabric.planes > 1) {
      cluster.switches = fat_tree_planes(scenario);
    } else if (has_bond(scenario.node)) {
      // The wired nodes show only the members in use.
      cluster.switches =
          std::make_shared<FatTree>(fabric, scenario.nodes, port_rates(net_ports(scenario.node)));
    }
    return {};
  }
  const Cabling cabling = cabling_of(scenario);
  const SwitchFaults faults(*cabling.graph, scenario.faults);
  std::vector<SwitchGraph::Trunk> trunks = faults.working(cabling.graph->trunks);
  JobPorts ports = connect_job(scenario, cabling, faults, cluster.notes);
  if (spans_domains(scenario, cluster)) require_connected(scenario, cabling, trunks, ports);
  std::vector<Fault> nic_faults = std::move(ports.faults);
  cluster.switches = graph_fabric(fabric, cabling, std::move(trunks), std::move(ports), cluster.notes);
  return nic_faults;
}

}  // namespace collsim::detail
