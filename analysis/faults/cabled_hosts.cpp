#include "analysis/faults/cabled_hosts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/fabric/summary.hpp"
#include "analysis/faults/catalog.hpp"
#include "core/in_words.hpp"
#include "topology/fabric/graph/bundles.hpp"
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

std::vector<Bandwidth> cable_rates(const SwitchGraph::Host& host) {
  std::vector<Bandwidth> rates(host.cables.size());
  std::ranges::transform(host.cables, rates.begin(), &SwitchGraph::HostCable::rate);
  std::ranges::sort(rates);
  return rates;
}

}  // namespace

CabledHosts::CabledHosts(const Scenario& system, const Hosts& hosts)
    : graph_(system.fabric.graph ? system.fabric.graph : std::make_shared<SwitchGraph>()),
      index_(*graph_),
      faulty_(hosts_with_faults(system)),
      by_port_(system.fabric.routing != FabricSpec::Routing::Adaptive ||
               std::ranges::any_of(system.faults, names_a_switch)),
      switch_kinds_(kinds_of_switches(*graph_)) {
  if (graph_->switches.empty() || graph_->placement_only) return;
  for (const FabricSummary::Leaf& leaf : summarize_fabric(*graph_, {}).leaves) {
    if (leaf.thin) thin_.insert(leaf.name);
  }
  // Among equally common cablings, the better is the usual one.
  std::map<std::pair<std::size_t, std::vector<Bandwidth>>, int, std::greater<>> votes;
  for (const std::string& host : hosts) {
    if (index_.find(host)) ++votes[{find(host).cables.size(), cable_rates(find(host))}];
  }
  if (!votes.empty())
    usual_rates_ = std::ranges::max_element(votes, {}, [](auto& vote) { return vote.second; })->first.second;
}

const SwitchGraph::Host& CabledHosts::find(const std::string& host) const {
  static const SwitchGraph::Host unknown;
  const auto found = index_.find(host);
  return found ? graph_->hosts[*found] : unknown;
}

std::vector<std::string> CabledHosts::leaves(const Hosts& hosts) const {
  std::set<std::string, decltype(&natural_less)> names(natural_less);
  for (const std::string& host : hosts) {
    for (const SwitchGraph::HostCable& cable : find(host).cables)
      names.insert(graph_->switches[cable.to.index]);
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> CabledHosts::thin_leaves(const Hosts& hosts) const {
  std::vector<std::string> names = leaves(hosts);
  std::erase_if(names, [&](const std::string& leaf) { return !thin_.contains(leaf); });
  return names;
}

std::optional<CableFlaw> CabledHosts::flaw(const std::string& host) const {
  if (!index_.find(host)) return std::nullopt;
  const std::vector<Bandwidth> rates = cable_rates(find(host));
  if (rates.size() < usual_rates_.size()) {
    return CableFlaw{kNicDownCode,
                     fmt::format("had {} of the usual {} cables", rates.size(), usual_rates_.size())};
  }
  const auto [own, usual] = std::ranges::mismatch(rates, usual_rates_, std::greater_equal<>());
  if (rates.size() > usual_rates_.size() || own == rates.end()) return std::nullopt;
  return CableFlaw{kPortRateCode, fmt::format("had a cable at {:g} Gb/s, where the rest had {:g}",
                                              own->gbits(), usual->gbits())};
}

std::vector<std::string> CabledHosts::flaws_in_words(const Hosts& hosts) const {
  std::map<std::string, Hosts> by_flaw;
  for (const std::string& host : hosts) {
    if (const auto found = flaw(host)) by_flaw[found->text].push_back(host);
  }
  if (const auto thin = thin_leaves(hosts); !thin.empty()) by_flaw["had less uplink than most leaves"] = thin;
  std::vector<std::string> clauses;
  clauses.reserve(by_flaw.size());
  for (const auto& [text, names] : by_flaw) clauses.push_back(in_words(names) + " " + text);
  return clauses;
}

bool CabledHosts::meet_flaw(const Hosts& hosts) const {
  const std::vector<std::string> thin = thin_leaves(hosts);
  return std::ranges::any_of(
      hosts, [&](const std::string& host) { return flaw(host) || thin_leaves({host}) != thin; });
}

std::string CabledHosts::domain_key(const Hosts& hosts) const {
  FirstSeen<std::string> blocks;
  std::string key;
  for (const std::string& host : hosts) {
    const std::string& block = find(host).block;
    key += block.empty() ? "-" : fmt::format("{},", blocks.number_of(block));
  }
  return key;
}

std::string CabledHosts::cabling_key(const Hosts& hosts) const {
  FirstSeen<int> switches;
  std::string key;
  for (const std::string& host : hosts) {
    key += fmt::format("\n{}", faulty_.find(host).value_or(-1));
    for (const auto& [adapter, adapter_port, to, rate] : find(host).cables) {
      key += fmt::format("\t{}:{} {} ", adapter, adapter_port, rate.gbits());
      key += by_port_ ? fmt::format("{}:{}", to.index, to.port)
                      : fmt::format("{}:{}", switches.number_of(to.index), switch_kinds_[to.index]);
    }
  }
  return key;
}

}  // namespace collsim::detail
