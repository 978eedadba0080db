#include "analysis/faults/cabled_hosts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "topology/fabric/graph/bundles.hpp"
#include "topology/fabric/graph/levels.hpp"
#include "topology/fabric/switch_faults.hpp"

namespace collsim::detail {
namespace {

/// Counts values in the order in which they first come.
template <typename Value>
class FirstSeen {
 public:
  std::size_t number_of(const Value& value) {
    return numbers_.try_emplace(value, numbers_.size()).first->second;
  }

 private:
  std::map<Value, std::size_t> numbers_;
};

std::vector<std::string> hosts_with_faults(const Scenario& system) {
  std::vector<std::string> hosts(system.faults.size());
  std::ranges::transform(system.faults, hosts.begin(), &Fault::host);
  return hosts;
}

std::vector<std::size_t> kinds_of_switches(const SwitchGraph& graph) {
  std::vector<int> host_cables(graph.switches.size());
  for (const SwitchGraph::Host& host : graph.hosts) {
    for (const SwitchGraph::HostCable& cable : host.cables) ++host_cables[cable.to.index];
  }
  const BundleGraph bundles(graph.switches.size(), graph.trunks);
  FirstSeen<std::pair<int, std::map<int, Bandwidth>>> seen;
  std::vector<std::size_t> kinds;
  for (int index = 0; index < bundles.switches(); ++index) {
    std::map<int, Bandwidth> neighbours;
    for (const Bundle& bundle : bundles.from(index)) neighbours[bundle.to] = bundle.rate;
    kinds.push_back(seen.number_of({host_cables[index], neighbours}));
  }
  return kinds;
}

/// The leaves, and every switch that their traffic can climb to.
std::set<int> switches_above(const SwitchGraph& graph, std::vector<int> leaves) {
  const std::vector<int> levels = switch_levels(graph);
  const BundleGraph bundles(graph.switches.size(), graph.trunks);
  std::set<int> above(leaves.begin(), leaves.end());
  for (std::vector<int> open = std::move(leaves); !open.empty();) {
    const int index = open.back();
    open.pop_back();
    for (const Bundle& bundle : bundles.from(index)) {
      if (levels[bundle.to] > levels[index] && above.insert(bundle.to).second) open.push_back(bundle.to);
    }
  }
  return above;
}

}  // namespace

std::vector<std::string> with_stranded_hosts(const Scenario& system, std::vector<std::string> hosts) {
  const FabricHosts all = fabric_hosts(system);
  if (!system.hosts.empty() || hosts.size() < all.nodes.size()) return hosts;
  std::ranges::copy_if(all.stranded, std::back_inserter(hosts),
                       [&](const std::string& host) { return std::ranges::count(hosts, host) == 0; });
  return hosts;
}

CabledHosts::CabledHosts(const Scenario& system, const Hosts& hosts)
    : found_(system.fabric.graph ? system.fabric.graph : std::make_shared<SwitchGraph>()),
      index_(*found_),
      design_{system.fabric.graph},
      faulty_(hosts_with_faults(system)),
      by_port_(!system.fabric.spreads() || std::ranges::any_of(system.faults, names_a_switch)),
      shares_below_(found_->switches.size()) {
  if (found_->switches.empty()) return;
  std::set<int> nodes;
  for (const Hosts& list : {hosts, system.hosts, fabric_hosts(system).nodes}) {
    for (const std::string& host : list) {
      if (const auto found = index_.find(host)) nodes.insert(*found);
    }
  }
  if (!found_->placement_only) design_ = fabric_design(system, {nodes.begin(), nodes.end()});
  switch_kinds_ = kinds_of_switches(*design_.graph);
  for (const int node : nodes) {
    const auto flaw = design_.host_flaws.find(node);
    for (const int leaf : leaves_of_hosts({found_->hosts[node].name}))
      shares_below_[leaf].push_back(flaw == design_.host_flaws.end() ? 1 : flaw->second.share);
  }
  for (std::vector<double>& shares : shares_below_) std::ranges::sort(shares, std::greater<>());
}

const SwitchGraph::Host& CabledHosts::find(const SwitchGraph& graph, const std::string& host) const {
  static const SwitchGraph::Host unknown;
  const auto found = index_.find(host);
  return found ? graph.hosts[*found] : unknown;
}

std::vector<int> CabledHosts::leaves_of_hosts(const Hosts& hosts) const {
  if (!design_.graph) return {};
  std::set<int> leaves;
  for (const std::string& host : hosts) {
    for (const SwitchGraph::HostCable& cable : find(*design_.graph, host).cables)
      leaves.insert(cable.to.index);
  }
  return {leaves.begin(), leaves.end()};
}

std::vector<std::string> CabledHosts::names_of(const std::vector<int>& switches) const {
  auto names = mapped(switches, [&](int index) { return found_->switches[index]; });
  std::ranges::sort(names, natural_less);
  return names;
}

std::vector<std::string> CabledHosts::leaves(const Hosts& hosts) const {
  return names_of(leaves_of_hosts(hosts));
}

std::vector<std::string> CabledHosts::thin_leaves(const Hosts& hosts) const {
  std::vector<int> leaves = leaves_of_hosts(hosts);
  std::erase_if(leaves, [&](int leaf) { return !design_.switch_flaws.contains(leaf); });
  return names_of(leaves);
}

std::optional<CableFlaw> CabledHosts::flaw(const std::string& host) const {
  const auto flaw = design_.host_flaws.find(index_.find(host).value_or(-1));
  return flaw == design_.host_flaws.end() ? std::nullopt : std::optional(flaw->second);
}

bool CabledHosts::shares_flaw(const std::string& host) const {
  const auto own = flaw(host);
  return own && own->share < 1 && std::ranges::any_of(leaves_of_hosts({host}), [&](int leaf) {
           return shares_below_[leaf].size() > 1 && shares_below_[leaf].front() <= own->share;
         });
}

std::vector<std::string> CabledHosts::flaws_in_words(const Hosts& hosts) const {
  std::map<std::pair<double, std::string>, Hosts> by_flaw;
  for (const std::string& host : hosts) {
    if (const auto found = flaw(host)) by_flaw[{found->share, found->text}].push_back(host);
  }
  if (!design_.switch_flaws.empty()) {
    const std::set<int> above = switches_above(*found_, leaves_of_hosts(hosts));
    for (const auto& [index, text] : design_.switch_flaws) {
      if (above.contains(index)) by_flaw[{1, text}].push_back(found_->switches[index]);
    }
  }
  std::vector<std::string> clauses;
  clauses.reserve(by_flaw.size());
  for (auto& [flaw, names] : by_flaw) {
    std::ranges::sort(names, natural_less);
    clauses.push_back(
        fmt::format("{} {} {}", in_words(names), names.size() == 1 ? "has" : "have", flaw.second));
  }
  return clauses;
}

std::string CabledHosts::cabling_key(const Hosts& hosts) const {
  FirstSeen<int> switches;
  FirstSeen<std::string> blocks;
  std::string key;
  for (const std::string& name : hosts) {
    key += fmt::format("\n{}", faulty_.find(name).value_or(-1));
    if (!design_.graph) continue;
    const SwitchGraph::Host& host = find(*design_.graph, name);
    if (!host.block.empty()) key += fmt::format(" {}", blocks.number_of(host.block));
    for (const SwitchGraph::HostCable& cable : host.cables) {
      const auto [index, port] = cable.to;
      key += fmt::format("\t{}:{} {} ", cable.adapter, cable.adapter_port, cable.rate.gbits());
      key += by_port_ ? fmt::format("{}:{}", index, port)
                      : fmt::format("{}:{}", switches.number_of(index), switch_kinds_[index]);
    }
  }
  return key;
}

}  // namespace collsim::detail
