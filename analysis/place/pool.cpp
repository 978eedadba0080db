#include "analysis/place/pool.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/faults/cabled_hosts.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "spec/faults.hpp"
#include "spec/sharing.hpp"
#include "topology/fabric/switch_faults.hpp"

namespace collsim::detail {
namespace {

/// A job takes its consecutive hosts for one NVLink domain, which does not hold for hosts that are picked.
void give_hosts_their_blocks(Scenario& cluster) {
  const int span = cluster.node.domain_nodes;
  const auto has_block = [](const SwitchGraph::Host& host) { return !host.block.empty(); };
  if (span == 1 || !cluster.fabric.graph || std::ranges::any_of(cluster.fabric.graph->hosts, has_block))
    return;
  auto graph = std::make_shared<SwitchGraph>(*cluster.fabric.graph);
  auto [names, stranded] = fabric_hosts(cluster);
  names.insert(names.end(), stranded.begin(), stranded.end());
  std::ranges::sort(names, natural_less);
  const HostIndex index(*graph);
  for (int at = 0; at < std::ssize(names); ++at)
    graph->hosts[*index.find(names[at])].block = std::to_string(at / span);
  cluster.fabric.graph = std::move(graph);
  cluster.notes.warn(
      "nvlink-domains-guessed",
      fmt::format("the fabric's file names no NVLink domains, so each {} of its hosts, by name, "
                  "are taken for one; Slurm's topology with its blocks names them",
                  span));
}

/// Any fabric as a dump of it would show it. A dump keeps all its hosts, which show what is usual there.
Scenario as_dumped(Scenario cluster) {
  const Cabling cabling = cabling_of(cluster);
  if (cabling.graph == cluster.fabric.graph) {
    const HostIndex listed(cluster.hosts);
    std::ranges::copy_if(fabric_hosts(cluster).nodes, std::back_inserter(cluster.hosts),
                         [&](const std::string& name) { return !listed.find(name); });
  }
  cluster.fabric.graph = with_switch_faults(*cabling.graph, cluster.faults);
  cluster.faults.clear();
  return cluster;
}

}  // namespace

HostPool::HostPool(const Scenario& system, const std::vector<std::string>& free,
                   const std::vector<std::string>& taken)
    : cluster_(system) {
  choose_hosts(system, free, HostIndex(taken));
  give_hosts_their_blocks(cluster_);
  const Scenario dumped = as_dumped(cluster_);
  const FabricSummary fabric = summarize_fabric(dumped);
  switches_ = BundleGraph(fabric.cabling.graph->switches.size(), fabric.cabling.graph->trunks);
  find_flaws(dumped, fabric.flawed_hosts);
  sort_into_racks(fabric, taken);
}

void HostPool::choose_hosts(const Scenario& system, const std::vector<std::string>& free,
                            const HostIndex& taken) {
  const bool is_planned = !system.fabric.graph;
  std::vector<std::string> all = hosts_to_share(system);
  if (is_planned && system.hosts.empty() && system.nodes == 1 && !free.empty()) {
    all = free;
    cluster_.notes.warn("no-fabric",
                        "the free hosts are taken to fill a planned fabric in their order; give the real one "
                        "with --fabric, or all its hosts with --hosts");
  }
  const HostIndex known(std::move(all));
  const std::vector<std::string> usual = is_planned ? known.names() : ordered_hosts(system);
  std::set<std::string> seen;
  for (const std::string& name : free.empty() ? usual : free) {
    const auto node = known.find(name);
    if (taken.find(name) || !seen.insert(to_lower(node ? known.names()[*node] : name)).second) continue;
    if (node && !(has_switches(system.fabric) && system.fabric.graph->hosts[*node].cables.empty())) {
      hosts_.push_back({name, *node});
    } else {
      absent_.push_back(name);
    }
  }
  if (hosts_.empty() && absent_.empty()) throw Error("--free", "no host is free");
  if (hosts_.empty()) {
    throw Error("--free",
                fmt::format("the fabric has no host {}; it has {}", some_names(absent_), some_names(usual)));
  }
  std::ranges::sort(hosts_, natural_less, &Host::name);
  if (!is_planned) {
    for (int node = 0; node < std::ssize(hosts_); ++node) hosts_[node].node = node;
  }
  cluster_.hosts = is_planned ? known.names() : mapped(hosts_, &Host::name);
  cluster_.nodes = static_cast<int>(cluster_.hosts.size());
  cluster_.notes.withdraw("job-hosts");
  const std::vector<std::string> by_node = is_planned ? known.names() : job_hosts(system);
  for (Fault& fault : cluster_.faults) {
    if (fault.node) fault.host = by_node[*std::exchange(fault.node, std::nullopt)];
  }
}

void HostPool::find_flaws(const Scenario& dumped, const std::vector<FlawedHost>& short_of_nics) {
  const HostIndex index(mapped(hosts_, &Host::name));
  const auto add = [&](const std::vector<FlawedHost>& flaws) {
    for (const FlawedHost& flaw : flaws) {
      const auto host = index.find(flaw.name);
      if (!host) continue;
      std::optional<FlawedHost>& known = hosts_[*host].flaw;
      known =
          known ? FlawedHost{flaw.name, known->reason + "; " + flaw.reason, std::max(known->cost, flaw.cost)}
                : flaw;
    }
  };
  add(hosts_with_stated_faults(cluster_));
  if (2 * short_of_nics.size() <= dumped.hosts.size()) return add(short_of_nics);

  // What most hosts lack is how the cluster was built, and no reason to avoid one.
  add(flawed_hosts(*dumped.fabric.graph, dumped.fabric.planes));
  const CabledHosts cabled(dumped);
  usual_flaws_ =
      mapped(hosts_, [&](const Host& host) { return cabled.flaw(host.name).value_or(CableFlaw()); });
  std::ranges::stable_sort(usual_flaws_, std::greater<>(), &CableFlaw::share);
}

std::vector<Fault> HostPool::least_faults(int count) const {
  if (usual_flaws_.empty()) return {};
  std::vector<Fault> faults = usual_flaws_[std::min<std::size_t>(count - 1, (hosts_.size() - 1) / 2)].faults;
  for (Fault& fault : faults) fault.node.reset();
  return faults;
}

void HostPool::sort_into_racks(const FabricSummary& fabric, const std::vector<std::string>& taken) {
  const SwitchGraph& cabled = *fabric.cabling.graph;
  const HostIndex in_cabled(cabled);
  // Slurm's file has no cables of its own, and those that stand for them leave out other jobs' hosts.
  const SwitchGraph& given = cluster_.fabric.graph ? *cluster_.fabric.graph : cabled;
  const HostIndex in_given(given);
  std::set<int> busy;
  for (const std::string& name : taken) {
    const auto host = in_given.find(name);
    if (!host) continue;
    for (const SwitchGraph::HostCable& cable : given.hosts[*host].cables) busy.insert(cable.to.index);
  }
  // Leaves of a planned fabric differ in their uplinks only if they differ in their hosts.
  const bool shows_uplinks = (cluster_.fabric.graph && !given.placement_only) ||
                             std::ranges::any_of(cluster_.faults, names_a_switch);
  std::map<int, std::string> thin;
  for (const FabricSummary::Leaf& leaf : fabric.leaves) {
    if (leaf.thin && shows_uplinks) thin[leaf.index] = leaf.name;
  }
  std::vector<std::vector<Fault>> faults(cluster_.nodes);
  for (Fault& fault : node_faults(cluster_)) {
    if (const auto node = std::exchange(fault.node, std::nullopt)) faults[*node].push_back(fault);
  }

  std::map<std::pair<std::string, std::vector<int>>, int> rack_of;
  std::vector<std::pair<std::vector<Bandwidth>, std::vector<Fault>>> kinds;
  for (int index = 0; index < std::ssize(hosts_); ++index) {
    Host& host = hosts_[index];
    const SwitchGraph::Host& as_given = given.hosts[*in_given.find(host.name)];
    auto cables = cabled.hosts[*in_cabled.find(host.name)].cables;
    std::ranges::stable_sort(cables, {}, &SwitchGraph::HostCable::adapter);
    Rack rack{.block = cluster_.fabric.graph || cluster_.node.domain_nodes == 1
                           ? as_given.block
                           : std::to_string(host.node / cluster_.node.domain_nodes)};
    if (!given.switches.empty())
      rack.leaves = mapped(cables, [](const auto& cable) { return cable.to.index; });
    for (const int leaf : rack.leaves) {
      if (thin.contains(leaf)) rack.thin_leaves.push_back(thin.at(leaf));
    }
    rack.busy = std::ranges::any_of(as_given.cables,
                                    [&](const auto& cable) { return busy.contains(cable.to.index); });
    const auto [known, is_new] = rack_of.try_emplace({rack.block, rack.leaves}, racks_.size());
    if (is_new) racks_.push_back(std::move(rack));
    host.rack = known->second;
    racks_[host.rack].hosts.push_back(index);

    const std::pair kind(mapped(cables, &SwitchGraph::HostCable::rate), faults[host.node]);
    host.kind = static_cast<int>(std::ranges::find(kinds, kind) - kinds.begin());
    if (host.kind == std::ssize(kinds)) kinds.push_back(kind);
  }
}

std::vector<std::string> HostPool::names_of(const HostOrder& order) const {
  return mapped(order, [this](int host) { return hosts_[host].name; });
}

const std::vector<double>& HostPool::distances_from(int rack) const {
  constexpr double kOtherDomain = 1e3;
  constexpr double kNoWay = 1e6;
  std::vector<double>& distances = distances_[rack];
  if (!distances.empty()) return distances;
  const Rack& from = racks_[rack];
  const std::vector<int> cables = switches_.distances_from(from.leaves);
  for (const Rack& to : racks_) {
    double sum = 0;
    for (const int leaf : to.leaves)
      sum += cables[leaf] == 0 && std::ranges::count(from.leaves, leaf) == 0 ? kNoWay : cables[leaf];
    distances.push_back(sum / std::max(1.0, static_cast<double>(to.leaves.size())) +
                        (to.block == from.block ? 0 : kOtherDomain));
  }
  return distances;
}

}  // namespace collsim::detail
