#include "analysis/fabric/flawed_hosts.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/faults/design.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"
#include "input/scenario/load.hpp"
#include "spec/faults.hpp"

namespace collsim::detail {
namespace {

/// The rates of a host's ports, the fastest first.
using PortRateList = std::vector<Bandwidth>;

class FlawPricer {
 public:
  /// Without a node, the cost is the share of the rate that is missing.
  void add(const std::string& host, const CableFlaw& flaw, const std::optional<Scenario>& pair) {
    const double cost = pair ? cost_in_pair(flaw, *pair) : 1 - flaw.share;
    hosts_.push_back({{host, flaw.text, cost}, flaw.share});
  }

  std::vector<FlawedHost> costliest_first() && {
    std::ranges::sort(hosts_, [](const auto& a, const auto& b) {
      const auto rank = [](const auto& each) { return std::pair(-each.first.cost, each.second); };
      return rank(a) != rank(b) ? rank(a) < rank(b) : natural_less(a.first.name, b.first.name);
    });
    return mapped(hosts_, [](const auto& each) { return each.first; });
  }

 private:
  double cost_in_pair(const CableFlaw& flaw, const Scenario& pair) {
    Scenario flawed = pair;
    flawed.faults = flaw.faults;
    for (Fault& fault : flawed.faults) fault.node = 0;
    const auto rows = predictor_.try_both(pair, flawed, kGiB, Engine::Fast);
    // In whole percent, so that equal flaws on different rails tie.
    return rows ? std::max(0.0, std::round(100 * (1 - rows->before.time / rows->after.time)) / 100) : 1;
  }

  Predictor predictor_{{}};
  std::vector<std::pair<FlawedHost, double>> hosts_;
};

/// Two of the system's nodes, joined by their NICs alone.
Scenario pair_of_nodes(Scenario system) {
  system.nodes = 2;
  system.node.domain_nodes = 1;
  if (system.advertised) system.advertised->domain_nodes = 1;
  system.hosts.clear();
  system.faults.clear();
  system.fabric = {.kind = system.fabric.kind, .planes = system.fabric.planes};
  Job job{.collective = Collective::AllGather, .devices = gpu_numbers(system.node), .nccl = system.job.nccl};
  if (const auto nics = system.job.env.find("NCCL_IB_HCA"); nics != system.job.env.end())
    job.env.insert(*nics);
  system.job = job;
  return system;
}

/// Empty for more adapters than such a node has.
std::optional<Scenario> stand_in_pair(const PortRateList& rates) {
  constexpr std::size_t kMostGpus = 16;
  if (rates.size() > kMostGpus) return std::nullopt;
  std::vector<std::string> switches;
  switches.reserve(rates.size());
  for (std::size_t nic = 0; nic < rates.size(); ++nic) {
    switches.push_back(fmt::format(R"({{"switch": ["gpu{0}", {{"device": "nic{0}", "speed": "{1}Gb/s"}}]}})",
                                   nic, rates[nic].gbits()));
  }
  return pair_of_nodes(parse_scenario(
      fmt::format(R"({{"node": {{"gpu": "b300", "nvlink": {{"kind": "nvswitch"}}, "sockets": [[{}]]}},
                      "job": {{"nccl": "2.28"}}}})",
                  join(switches))));
}

/// With `planes` above 1, the cables of an adapter are one port.
PortRateList port_rates_of(const SwitchGraph::Host& host, int planes) {
  std::map<std::pair<std::string, int>, Bandwidth> ports;
  for (const SwitchGraph::HostCable& cable : host.cables)
    ports[{cable.adapter, planes > 1 ? 0 : cable.adapter_port}] += cable.rate;
  PortRateList rates = mapped(ports, [](const auto& port) { return port.second; });
  std::ranges::sort(rates, std::greater<>());
  return rates;
}

/// How many hosts have each cabling.
using CablingCounts = std::map<PortRateList, std::size_t, std::greater<>>;

/// The cabling that most cables are part of, so that a few small hosts do not outvote the nodes.
const PortRateList& usual_cabling(const CablingCounts& counts) {
  return std::ranges::max_element(counts, {},
                                  [](const auto& entry) { return entry.second * entry.first.size(); })
      ->first;
}

}  // namespace

std::vector<FlawedHost> flawed_hosts(const Scenario& system, const SwitchGraph& graph) {
  const std::vector<std::string> hosts = ordered_hosts(system);
  Scenario damaged = system;
  damaged.fabric.graph = std::make_shared<SwitchGraph>(graph);
  const Design design(damaged, hosts);
  const Scenario pair = pair_of_nodes(design.system);
  FlawPricer pricer;
  for (const std::string& host : hosts) {
    if (const auto flaw = design.cabled.flaw(host)) pricer.add(host, *flaw, pair);
  }
  return std::move(pricer).costliest_first();
}

std::vector<FlawedHost> hosts_with_stated_faults(const Scenario& system) {
  std::map<int, CableFlaw> flaws;
  for (const Fault& fault : node_faults(system)) {
    if (!fault.node) continue;
    std::vector<std::string> keys;
    for (const FaultEffect& effect : fault_effects()) {
      if (effect.is_in(fault)) keys.push_back(effect.key);
    }
    CableFlaw& flaw = flaws[*fault.node];
    flaw.faults.push_back(fault);
    flaw.text += fmt::format("{}a stated fault{}{} ({})", flaw.text.empty() ? "" : "; ",
                             fault.device.empty() ? "" : " of ", fault.device, join(keys));
  }
  const Scenario pair = pair_of_nodes(system);
  FlawPricer pricer;
  for (const auto& [node, flaw] : flaws) pricer.add(system.hosts[node], flaw, pair);
  return std::move(pricer).costliest_first();
}

std::vector<FlawedHost> flawed_hosts(const SwitchGraph& graph, int planes) {
  CablingCounts overall;
  std::map<std::string, CablingCounts> by_shape;
  std::map<std::string, int> sizes;
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (host.name.empty()) continue;
    ++overall[port_rates_of(host, planes)];
    ++by_shape[shape_of_name(host.name)][port_rates_of(host, planes)];
    ++sizes[shape_of_name(host.name)];
  }
  if (overall.empty()) return {};
  const PortRateList& common = usual_cabling(overall);
  std::map<PortRateList, std::optional<Scenario>> pairs;
  FlawPricer pricer;
  for (const SwitchGraph::Host& host : graph.hosts) {
    if (host.name.empty()) continue;
    const std::string shape = shape_of_name(host.name);
    PortRateList usual = usual_cabling(by_shape.at(shape));
    if (sizes.at(shape) == 1 ? 2 * usual.size() > common.size() : usual.size() == common.size())
      usual = common;
    PortRateList found = port_rates_of(host, planes);
    // A link that is not active is a flaw even where every host has one.
    if (const std::size_t ports = found.size() + host.inactive.size();
        usual.size() < ports && !common.empty())
      usual.resize(host.inactive.empty() ? usual.size() : ports, common.front());
    found.resize(usual.size());
    std::vector<CabledNic> nics;
    nics.reserve(usual.size());
    for (int nic = 0; nic < std::ssize(usual); ++nic) nics.push_back({nic, usual[nic], found[nic]});
    const auto flaw = flaw_of_cables(nics, host.inactive);
    if (!flaw) continue;
    if (!pairs.contains(usual)) pairs[usual] = stand_in_pair(usual);
    pricer.add(host.name, *flaw, pairs.at(usual));
  }
  return std::move(pricer).costliest_first();
}

}  // namespace collsim::detail
