#include "analysis/faults/fabric_design.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "analysis/faults/catalog.hpp"
#include "analysis/faults/lost_trunks.hpp"
#include "analysis/faults/stray_cables.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "planner/filters.hpp"
#include "spec/bonds.hpp"
#include "spec/hosts.hpp"
#include "spec/limits.hpp"
#include "spec/port_matching.hpp"
#include "topology/fabric/graph/bundles.hpp"
#include "topology/fabric/graph/levels.hpp"

namespace collsim::detail {
namespace {

Bandwidth rate_of_cables(const HostCables& cables) {
  Bandwidth rate;
  for (const SwitchGraph::HostCable& cable : cables) rate += cable.rate;
  return rate;
}

class FabricMender {
 public:
  FabricMender(const Scenario& system, const std::vector<int>& nodes)
      : system_(system),
        found_(*system.fabric.graph),
        graph_(std::make_shared<SwitchGraph>(found_)),
        matcher_(found_, with_bond_members(system.node, kBondMembers), system.fabric.planes),
        nodes_(nodes),
        levels_(switch_levels(found_)),
        lost_(lost_trunks(found_, levels_)),
        last_ports_(found_.switches.size()),
        nodes_below_(found_.switches.size()),
        cabled_rates_(found_.switches.size()),
        ordered_rates_(found_.switches.size()) {
    const auto take = [&](SwitchGraph::SwitchPort end) {
      last_ports_[end.index] = std::max(last_ports_[end.index], end.port);
    };
    for (const SwitchGraph::Trunk& trunk : found_.trunks)
      std::ranges::for_each(std::array{trunk.a, trunk.b}, take);
    for (const SwitchGraph::Host& host : found_.hosts) {
      auto& by_nic = cables_.emplace_back(matcher_.ports().size());
      const PortMatch match = matcher_.match(host);
      for (std::size_t cable = 0; cable < host.cables.size(); ++cable) {
        take(host.cables[cable].to);
        if (const auto nic = match.port_of_cable[cable]) by_nic[*nic].push_back(host.cables[cable]);
      }
    }
    for (const int node : nodes) {
      for (const SwitchGraph::HostCable& cable : found_.hosts[node].cables)
        nodes_below_[cable.to.index].push_back(node);
    }
  }

  FabricDesign mend() && {
    find_side_switches();
    find_host_flaws();
    mend_stray_cables();
    for (const int node : nodes_) mend_host(node);
    const int levels = levels_in_use();
    mend_slow_trunks(levels);
    design_.has_spare_uplinks = levels > 0 && !found_.trunks.empty() && !system_.fabric.nodes_per_leaf;
    for (int level = 0; level < levels; ++level) mend_uplinks(level);
    join_cut_off_leaves();
    design_.graph = graph_;
    return std::move(design_);
  }

 private:
  /// Leaves out the NICs that NCCL_IB_HCA does, and slower ones that no node has cabled: those serve storage.
  [[nodiscard]] std::vector<int> nics_of_fabric() const {
    const std::vector<NetPort>& ports = matcher_.ports();
    const PortFilter filter = PortFilter::of(system_.job);
    std::vector<int> nics;
    for (int nic = 0; nic < std::ssize(ports); ++nic) {
      const bool is_fastest = ports[nic].speed == std::ranges::max(ports, {}, &NetPort::speed).speed;
      const auto is_cabled = [&](int node) { return !cables_[node][nic].empty(); };
      if (filter.allows(ports[nic]) && (is_fastest || std::ranges::any_of(nodes_, is_cabled)))
        nics.push_back(nic);
    }
    return nics;
  }

  /// A switch without nodes that leads to only one other serves storage, or is a spare. But one on a leaf's
  /// fastest bundle is a spine that the other leaves have lost.
  void find_side_switches() {
    const BundleGraph bundles(found_.switches.size(), found_.trunks);
    const auto is_way_on = [&](const Bundle& bundle) { return !side_switches_.contains(bundle.to); };
    for (int first = 0; first < bundles.switches(); ++first) {
      for (int index = first; nodes_below_[index].empty() && !side_switches_.contains(index);) {
        if (std::ranges::count_if(bundles.from(index), is_way_on) != 1) break;
        const Bundle& way = *std::ranges::find_if(bundles.from(index), is_way_on);
        const Bandwidth fastest = std::ranges::max(bundles.from(way.to), {}, &Bundle::rate).rate;
        if (!nodes_below_[way.to].empty() && way.rate >= fastest) break;
        side_switches_.insert(std::exchange(index, way.to));
      }
    }
  }

  [[nodiscard]] bool leads_aside(const SwitchGraph::Trunk& trunk) const {
    return side_switches_.contains(trunk.a.index) || side_switches_.contains(trunk.b.index);
  }

  void find_host_flaws() {
    const std::vector<int> nics = nics_of_fabric();
    const HostIndex index(found_);
    const std::vector<std::string> job = job_hosts(system_);
    constexpr int kEveryHost = -1;
    std::set<std::pair<std::optional<int>, std::string>> stated;
    for (const Fault& fault : system_.faults) {
      const std::string& host = fault.node && fault.node < std::ssize(job) ? job[*fault.node] : fault.host;
      if (fault.down || fault.speed)
        stated.emplace(host.empty() ? kEveryHost : index.find(host), fault.device);
    }
    for (int host = 0; host < std::ssize(found_.hosts); ++host) {
      std::vector<CabledNic> cabled;
      for (const int nic : nics) {
        const NetPort& port = matcher_.ports()[nic];
        const std::string device = fmt::format("nic{}", port.number);
        if (!stated.contains({host, device}) && !stated.contains({kEveryHost, device}))
          cabled.push_back({port.number, port.speed, rate_of_cables(cables_[host][nic])});
      }
      if (auto flaw = flaw_of_cables(cabled, found_.hosts[host].inactive))
        design_.host_flaws.emplace(host, *std::move(flaw));
    }
  }

  void mend_stray_cables() {
    for (const StrayCable& stray : stray_cables(cables_, nodes_)) {
      SwitchGraph::HostCable& cable = cables_[stray.host][stray.nic][stray.cable];
      CableFlaw& flaw =
          design_.host_flaws.try_emplace(stray.host, CableFlaw{.code = "stray-cable"}).first->second;
      flaw.text += fmt::format("{}{} on {} instead of {}", flaw.text.empty() ? "" : ", and ", cable.adapter,
                               found_.switches[cable.to.index], found_.switches[stray.due_leaf]);
      cable.to = next_port(stray.due_leaf);
    }
  }

  SwitchGraph::SwitchPort next_port(int index) { return {index, ++last_ports_[index]}; }

  /// Where a neighbour has this NIC's cables, or else beside the host's own.
  [[nodiscard]] HostCables place_for(int host, std::size_t nic) const {
    const auto& own = cables_[host];
    HostCables place;
    for (std::size_t step = 1; step < own.size(); ++step) {
      const HostCables& other = own[(nic + step) % own.size()];
      if (other.empty()) continue;
      for (const int neighbour : nodes_below_[other.front().to.index]) {
        if (!cables_[neighbour][nic].empty()) return cables_[neighbour][nic];
      }
    }
    for (const HostCables& other : own) {
      const auto is_lighter = [&] {
        return ordered_rates_[other[0].to.index] < ordered_rates_[place[0].to.index];
      };
      if (!other.empty() && (place.empty() || is_lighter())) place = other;
    }
    const auto has_it = std::ranges::find_if(nodes_, [&](int node) { return !cables_[node][nic].empty(); });
    return place.empty() && has_it != nodes_.end() ? cables_[*has_it][nic] : place;
  }

  void mend_host(int host) {
    const auto flaw = design_.host_flaws.find(host);
    const bool flawed = flaw != design_.host_flaws.end();
    // Planes come in powers of two, and a dump does not show one that is dead.
    const std::size_t planes = std::bit_ceil(static_cast<std::size_t>(system_.fabric.planes));
    HostCables all;
    for (std::size_t nic = 0; nic < matcher_.ports().size(); ++nic) {
      const NetPort& port = matcher_.ports()[nic];
      const std::string device = fmt::format("nic{}", port.number);
      const bool is_short = flawed && std::ranges::count(flaw->second.faults, device, &Fault::device) > 0;
      const bool is_missing = is_short && cables_[host][nic].empty();
      HostCables cables = is_missing ? place_for(host, nic) : cables_[host][nic];
      const Bandwidth rate = rate_of_cables(cables);
      const bool lacks_plane = is_short && cables.size() < planes * members_of(port);
      for (SwitchGraph::HostCable& cable : cables) {
        cable.adapter = device;
        if (is_missing) cable.to = next_port(cable.to.index);
        const Bandwidth found = cable.rate;
        if (is_short) cable.rate = cable.rate * (port.speed / rate);
        const Bandwidth used = cable.rate * (is_short ? 1 : std::min(1.0, port.speed / rate));
        ordered_rates_[cable.to.index] += used;
        // The other cables stand in for that of a lost plane or member, but their leaves were not ordered for
        // it.
        const Bandwidth own = lacks_plane ? found : used;
        host_cable_rates_.push_back(own);
        if (!is_missing) cabled_rates_[cable.to.index] += own;
        all.push_back(cable);
      }
    }
    if (!flawed) return;
    graph_->hosts[host].cables = std::move(all);
    graph_->hosts[host].inactive.clear();
  }

  [[nodiscard]] int lower_end(const SwitchGraph::Trunk& trunk) const {
    return levels_[trunk.a.index] <= levels_[trunk.b.index] ? trunk.a.index : trunk.b.index;
  }

  /// The levels whose uplinks it takes to join the nodes. Trunks above those lead to storage or to spares.
  [[nodiscard]] int levels_in_use() const {
    const int all = std::ranges::max(levels_) + 1;
    std::vector<SwitchGraph::Trunk> trunks;
    for (int level = 0; level < all; ++level) {
      const std::vector<int> islands = BundleGraph(levels_.size(), trunks).islands();
      std::set<int> with_nodes;
      for (std::size_t index = 0; index < islands.size(); ++index) {
        if (ordered_rates_[index] > Bandwidth()) with_nodes.insert(islands[index]);
      }
      if (std::ssize(with_nodes) <= system_.fabric.planes) return level;
      std::ranges::copy_if(found_.trunks, std::back_inserter(trunks), [&](const SwitchGraph::Trunk& trunk) {
        return levels_[lower_end(trunk)] == level;
      });
    }
    return all;
  }

  /// Trunks have the rate of the hosts' cables, as in a planned fabric, unless slower ones make the stated
  /// oversubscription. `nodes_per_leaf` says what a leaf's must carry, so then their own rate will do.
  [[nodiscard]] Bandwidth ordered_trunk_rate(Bandwidth of_leaves) const {
    const Bandwidth of_hosts = median_of(host_cable_rates_) / std::max(1.0, system_.fabric.oversubscription);
    return system_.fabric.nodes_per_leaf ? std::min(of_hosts, of_leaves) : of_hosts;
  }

  void mend_slow_trunks(int levels) {
    if (levels == 0) return;
    std::map<int, std::vector<double>> by_level;
    for (const SwitchGraph::Trunk& trunk : found_.trunks) {
      if (!leads_aside(trunk)) by_level[levels_[lower_end(trunk)]].push_back(trunk.rate.gbits());
    }
    std::map<int, Bandwidth> usual;
    for (const auto& [level, rates] : by_level) usual[level] = Bandwidth::from_gbits(quantile_of(rates, 0.5));
    const Bandwidth ordered = ordered_trunk_rate(usual[0]);
    for (SwitchGraph::Trunk& trunk : graph_->trunks) {
      const int level = levels_[lower_end(trunk)];
      if (level >= levels || leads_aside(trunk)) continue;
      const bool all_slow = is_below_nominal(usual[level], ordered);
      const Bandwidth wanted = all_slow ? ordered : usual[level];
      if (trunk.rate >= wanted * kEnoughUplink) continue;
      design_.switch_flaws[lower_end(trunk)] =
          all_slow ? fmt::format("uplinks at {:g} Gb/s instead of {:g}", trunk.rate.gbits(), wanted.gbits())
                   : fmt::format("an uplink at {:g} Gb/s, where most have {:g}", trunk.rate.gbits(),
                                 wanted.gbits());
      trunk.rate = wanted;
    }
  }

  /// Calls `visit` with each trunk that leads up from a switch of this level, and with that switch. All of a
  /// leaf's do.
  template <typename Visit>
  void for_each_uplink(int level, const Visit& visit) {
    for (SwitchGraph::Trunk& trunk : graph_->trunks) {
      if (leads_aside(trunk)) continue;
      for (const auto& [own, far] : {std::pair(trunk.a, trunk.b), std::pair(trunk.b, trunk.a)}) {
        if (levels_[own.index] == level && (level == 0 || levels_[far.index] > level))
          visit(trunk, own.index);
      }
    }
  }

  /// A leaf's peers have as many nodes' cables. Above the leaves, all switches of a level are peers.
  [[nodiscard]] std::map<Bandwidth, Bandwidth> usual_uplinks(const std::map<int, Bandwidth>& up) const {
    std::map<Bandwidth, std::vector<Bandwidth>> rates;
    for (const auto& [index, rate] : up) rates[peer_key(index)].push_back(rate);
    std::map<Bandwidth, Bandwidth> usual;
    for (auto& [key, of_peers] : rates) {
      std::ranges::sort(of_peers);
      usual[key] = of_peers[(of_peers.size() - 1) / 2];
    }
    return usual;
  }

  [[nodiscard]] Bandwidth peer_key(int index) const {
    return levels_[index] == 0 ? ordered_rates_[index] : Bandwidth();
  }

  void note_thin_switch(int index, Bandwidth found, Bandwidth due) {
    design_.switch_flaws[index] =
        fmt::format("{:g} Gb/s of uplinks, where {:g} are due", found.gbits(), due.gbits());
  }

  /// How many times its nodes a leaf was ordered for.
  [[nodiscard]] double room_of_leaf(int index) const {
    const auto nodes =
        static_cast<double>(std::set(nodes_below_[index].begin(), nodes_below_[index].end()).size());
    return nodes == 0 ? 1 : std::max(1.0, system_.fabric.nodes_per_leaf.value_or(0) / nodes);
  }

  /// Each switch is held to its peers and to the pattern of the trunks, and a leaf also to what its nodes
  /// need.
  void mend_uplinks(int level) {
    std::map<int, Bandwidth> up;
    std::map<int, Bandwidth> down;
    for_each_uplink(level, [&](const SwitchGraph::Trunk& trunk, int index) { up[index] += trunk.rate; });
    if (up.empty()) return;
    for_each_uplink(level - 1, [&](const SwitchGraph::Trunk& trunk, int index) {
      down[trunk.a.index + trunk.b.index - index] += trunk.rate;
    });
    std::map<Bandwidth, Bandwidth> usual = usual_uplinks(up);
    std::map<int, double> factors;
    for (int index = 0; index < std::ssize(levels_); ++index) {
      if (levels_[index] != level) continue;
      const Bandwidth of_pattern = lost_.contains(index) ? up[index] * lost_.at(index) : Bandwidth();
      const auto need = [&](Bandwidth of_nodes) {
        const Bandwidth of_peers = usual[peer_key(index)];
        if (level > 0) return std::max(of_pattern, std::min(of_peers, down[index]));
        if (of_nodes == Bandwidth()) return of_nodes;
        const Bandwidth carried = of_nodes * (room_of_leaf(index) / system_.fabric.oversubscription);
        // A leaf with just the uplinks for its nodes was planned so.
        const bool is_tailored = up[index] > carried * kEnoughUplink && up[index] * kEnoughUplink < carried;
        return std::max({of_peers, carried, is_tailored ? Bandwidth() : of_pattern});
      };
      if (level == 0 && ordered_rates_[index] > Bandwidth() &&
          up[index] * kEnoughUplink < ordered_rates_[index] / system_.fabric.oversubscription)
        design_.has_spare_uplinks = false;
      if (const Bandwidth needed = need(cabled_rates_[index]); up[index] < needed * kEnoughUplink)
        note_thin_switch(index, up[index], needed);
      if (up[index] > Bandwidth()) factors[index] = std::max(1.0, need(ordered_rates_[index]) / up[index]);
    }
    for_each_uplink(level,
                    [&](SwitchGraph::Trunk& trunk, int index) { trunk.rate = trunk.rate * factors[index]; });
  }

  /// Gives the leaves without any uplink the spines of another, or a spine of their own.
  void join_cut_off_leaves() {
    std::map<int, std::set<int>> spines_of;
    for_each_uplink(0, [&](const SwitchGraph::Trunk& trunk, int index) {
      spines_of[index].insert(trunk.a.index + trunk.b.index - index);
    });
    std::vector<int> cut_off;
    for (int index = 0; index < std::ssize(levels_); ++index) {
      if (levels_[index] == 0 && ordered_rates_[index] > Bandwidth() && !spines_of.contains(index))
        cut_off.push_back(index);
    }
    const double oversubscription = system_.fabric.oversubscription;
    if (spines_of.empty()) {
      // One switch per plane needs no spine, and the largest oversubscription orders none.
      if (std::ssize(cut_off) <= system_.fabric.planes || oversubscription >= kOversubscriptionRange.max)
        return;
      spines_of[0] = {static_cast<int>(graph_->switches.size())};
      graph_->switches.emplace_back("the missing spine");
      last_ports_.push_back(0);
    }
    const std::set<int>& spines = spines_of.begin()->second;
    for (const int leaf : cut_off) {
      const Bandwidth due = ordered_rates_[leaf] / oversubscription;
      note_thin_switch(leaf, {}, due);
      for (const int spine : spines)
        graph_->trunks.push_back(
            {next_port(leaf), next_port(spine), due / static_cast<double>(spines.size())});
    }
  }

  /// Sums of rates may miss each other by rounding.
  static constexpr double kEnoughUplink = 0.999;

  const Scenario& system_;
  const SwitchGraph& found_;
  std::shared_ptr<SwitchGraph> graph_;
  PortMatcher matcher_;
  const std::vector<int>& nodes_;
  std::vector<int> levels_;
  std::map<int, double> lost_;
  std::set<int> side_switches_;
  CablesByNic cables_;
  /// These four are by switch.
  std::vector<int> last_ports_;
  std::vector<std::vector<int>> nodes_below_;
  /// What its nodes' NICs should bring: those that are cabled, and all.
  std::vector<Bandwidth> cabled_rates_;
  std::vector<Bandwidth> ordered_rates_;
  std::vector<Bandwidth> host_cable_rates_;
  FabricDesign design_;
};

}  // namespace

std::optional<CableFlaw> flaw_of_cables(const std::vector<CabledNic>& nics,
                                        const std::vector<std::string>& inactive) {
  CableFlaw flaw{.code = kPortRateCode};
  Bandwidth wanted;
  Bandwidth lost;
  std::vector<CabledNic> slow;
  for (const CabledNic& nic : nics) {
    wanted += nic.wanted;
    if (!is_below_nominal(nic.found, nic.wanted)) continue;
    lost += nic.wanted - nic.found;
    Fault& fault = flaw.faults.emplace_back(Fault{.device = fmt::format("nic{}", nic.number)});
    fault.down = nic.found == Bandwidth();
    if (fault.down) continue;
    fault.speed = nic.found;
    slow.push_back(nic);
  }
  if (flaw.faults.empty()) return std::nullopt;
  flaw.share = 1 - lost / wanted;
  std::vector<std::string> parts;
  if (const std::size_t missing = flaw.faults.size() - slow.size(); missing > 0) {
    flaw.code = kNicDownCode;
    parts.push_back(fmt::format("{} of {} cables{}", nics.size() - missing, nics.size(),
                                inactive.empty() ? "" : fmt::format(" ({} not active)", in_words(inactive))));
  }
  if (!slow.empty()) {
    const CabledNic slowest = std::ranges::min(slow, {}, &CabledNic::found);
    const bool alike = std::ranges::count(slow, slowest.found, &CabledNic::found) == std::ssize(slow);
    parts.push_back(fmt::format("{} {} {:g} Gb/s instead of {:g}", count_of(slow.size(), "cable"),
                                alike ? "at" : "down to", slowest.found.gbits(), slowest.wanted.gbits()));
  }
  flaw.text = join(parts, ", and ");
  return flaw;
}

FabricDesign fabric_design(const Scenario& system, const std::vector<int>& nodes) {
  return FabricMender(system, nodes).mend();
}

}  // namespace collsim::detail
