#include "topology/fabric/graph/job_ports.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "spec/bonds.hpp"
#include "spec/hosts.hpp"
#include "spec/port_matching.hpp"

namespace collsim::detail {
namespace {

/// Hosts by something that is said of them.
class HostRemarks {
 public:
  void add(const std::vector<std::string>& parts, const std::string& host) {
    if (!parts.empty()) hosts_[join(parts)].push_back(host);
  }

  /// "a, b on "host1"; c on "host2"". The commonest come first.
  [[nodiscard]] std::string text(std::size_t all_hosts) const {
    constexpr std::size_t kShown = 3;
    std::vector<std::pair<std::string, std::vector<std::string>>> remarks(hosts_.begin(), hosts_.end());
    std::ranges::stable_sort(remarks, std::greater<>(),
                             [](const auto& remark) { return remark.second.size(); });
    std::vector<std::string> parts;
    for (const auto& [remark, hosts] : std::span(remarks).first(std::min(kShown, remarks.size())))
      parts.push_back(remark + " on " + (hosts.size() == all_hosts ? "every host" : some_names(hosts)));
    if (remarks.size() > kShown) parts.emplace_back("and others");
    return join(parts, "; ");
  }

  [[nodiscard]] bool empty() const { return hosts_.empty(); }

 private:
  std::map<std::string, std::vector<std::string>> hosts_;
};

class JobConnector {
 public:
  JobConnector(const Scenario& scenario, const SwitchGraph& graph, const SwitchFaults& faults)
      : matcher_(graph, scenario.node, scenario.fabric.planes),
        nics_(net_ports(scenario.node)),
        faults_(faults),
        planes_(scenario.fabric.planes),
        share_of_bond_(bond_members_used(scenario.job) / kBondMembers),
        host_ports_(graph.switches.size()) {
    for (const SwitchGraph::Host& host : graph.hosts) {
      for (const SwitchGraph::HostCable& cable : host.cables)
        host_ports_[cable.to.index].push_back(cable.to.port);
    }
    for (std::vector<int>& ports : host_ports_) std::ranges::sort(ports);
  }

  void add_node(const SwitchGraph::Host& host) {
    const PortMatch match = matcher_.match(host);
    result_.lanes.emplace_back(nics_.size());
    Remarks remarks;
    for (int port = 0; port < std::ssize(matcher_.ports()); ++port) {
      std::vector<const SwitchGraph::HostCable*> cables;
      for (std::size_t cable = 0; cable < host.cables.size(); ++cable) {
        if (match.port_of_cable[cable] == port) cables.push_back(&host.cables[cable]);
      }
      connect_nic(matcher_.ports()[port], cables);
      remark_on(matcher_.ports()[port], cables, remarks);
    }
    for (std::size_t cable = 0; cable < host.cables.size(); ++cable) {
      if (!match.port_of_cable[cable]) remarks.spare.push_back(host.cables[cable].adapter);
    }
    if (!match.by_name) in_order_.add(remarks.pairs, host.name);
    missing_.add(remarks.missing, host.name);
    spare_.add(remarks.spare, host.name);
    slower_.add(remarks.slower, host.name);
    faster_.add(remarks.faster, host.name);
  }

  JobPorts finish(Notes& notes) && {
    const std::size_t hosts = result_.lanes.size();
    if (!in_order_.empty())
      notes.assume("ports-in-order",
                   "adapters are matched to the node's NICs in order: " + in_order_.text(hosts));
    if (!missing_.empty())
      notes.warn("nic-not-cabled",
                 "a NIC without a cable in the fabric counts as down: " + missing_.text(hosts));
    if (!spare_.empty())
      notes.warn("adapter-left-out", "adapters that the node lacks are left out: " + spare_.text(hosts));
    if (!slower_.empty())
      notes.warn("cable-slower-than-nic", "a NIC runs at the rate of its cable: " + slower_.text(hosts));
    if (!faster_.empty()) {
      notes.warn("cable-faster-than-nic",
                 "a NIC keeps the node's speed, though its cable is faster: " + faster_.text(hosts));
    }
    for (const NetPort& nic : nics_) result_.rates.try_emplace(nic.number, nic.speed);
    return std::move(result_);
  }

 private:
  struct Remarks {
    std::vector<std::string> pairs, missing, spare, slower, faster;
  };

  /// Lanes that add up to a NIC's speed may miss it by rounding.
  static bool is_below(Bandwidth rate, Bandwidth other) { return rate < other * (1 - 1e-9); }

  void connect_nic(const NetPort& nic, const std::vector<const SwitchGraph::HostCable*>& cables) {
    auto& lanes =
        result_.lanes.back()[std::ranges::find(nics_, nic.number, &NetPort::number) - nics_.begin()];
    Bandwidth rate;
    Bandwidth delivered;
    for (const SwitchGraph::HostCable* cable : cables) {
      const CableState state = faults_.state_of(*cable);
      if (state.rate == Bandwidth()) continue;
      const std::vector<int>& ports = host_ports_[cable->to.index];
      const auto place = static_cast<int>(std::ranges::lower_bound(ports, cable->to.port) - ports.begin());
      lanes.push_back({cable->to.index, place, state.rate});
      rate += state.rate;
      delivered += state.rate / state.slowdown;
    }
    Fault fault{.node = static_cast<int>(result_.lanes.size()) - 1,
                .device = fmt::format("nic{}", nic.number)};
    fault.down = lanes.empty();
    const double share = is_bond(nic) ? share_of_bond_ : 1;
    // A bond's members carry equal parts, and a lone one carries all.
    const Bandwidth usable =
        is_bond(nic) && std::ssize(lanes) > planes_
            ? std::ranges::min(lanes, {}, &Lane::rate).rate * (share * static_cast<double>(lanes.size()))
            : rate;
    if (!fault.down && is_below(usable, nic.speed * share)) fault.speed = usable;
    if (delivered != rate) fault.slowdown = rate / delivered;
    if (fault.down || fault.speed || fault.slowdown) result_.faults.push_back(fault);
    if (!fault.down)
      result_.rates[nic.number] = std::max(result_.rates[nic.number], std::min(rate, nic.speed));
  }

  static void remark_on(const NetPort& nic, const std::vector<const SwitchGraph::HostCable*>& cables,
                        Remarks& remarks) {
    if (cables.empty()) return remarks.missing.push_back(fmt::format("nic{}", nic.number));
    remarks.pairs.push_back(fmt::format("{} is nic{}", cables.front()->adapter, nic.number));
    Bandwidth rate;
    for (const SwitchGraph::HostCable* cable : cables) rate += cable->rate;
    if (is_below(rate, nic.speed) || is_below(nic.speed, rate)) {
      (rate < nic.speed ? remarks.slower : remarks.faster)
          .push_back(
              fmt::format("nic{} ({:g} Gb/s, cable {:g})", nic.number, nic.speed.gbits(), rate.gbits()));
    }
  }

  PortMatcher matcher_;
  std::vector<NetPort> nics_;
  const SwitchFaults& faults_;
  int planes_;
  /// Of a bond's rate, what the job's queue pairs reach.
  double share_of_bond_;
  /// Per switch, its ports that lead to adapters.
  std::vector<std::vector<int>> host_ports_;
  JobPorts result_;
  HostRemarks in_order_, missing_, spare_, slower_, faster_;
};

}  // namespace

JobPorts connect_job(const Scenario& scenario, const Cabling& cabling, const SwitchFaults& faults,
                     Notes& notes) {
  const HostIndex known(*cabling.graph);
  JobConnector connector(scenario, *cabling.graph, faults);
  for (const std::string& host : cabling.hosts) connector.add_node(cabling.graph->hosts[*known.find(host)]);
  return std::move(connector).finish(notes);
}

}  // namespace collsim::detail
