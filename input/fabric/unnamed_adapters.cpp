#include "input/fabric/unnamed_adapters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "spec/limits.hpp"

namespace collsim::detail::dump {
namespace {

class AdapterClaims {
 public:
  explicit AdapterClaims(const SwitchGraph& graph) : graph_(graph), unnamed_on_(graph.switches.size()) {
    for (const Host& host : graph.hosts) {
      for (const Cable& cable : host.cables) {
        if (host.name.empty()) unnamed_on_[cable.to.index].emplace(cable.to.port, &cable);
        if (host.name.empty() || host.cables.size() > kMaxPortsPerNode) continue;
        named_ports_.insert(cable.to);
        alike_[{cable.adapter, cable.to.index}].push_back(&host);
      }
    }
  }

  /// By host, the unnamed cables that are its own, under the names that its neighbours give them.
  std::map<std::size_t, std::vector<SwitchGraph::HostCable>> find() {
    std::vector<Gap> gaps;
    for (std::size_t host = 0; host < graph_.hosts.size(); ++host) add_gaps(host, gaps);
    std::map<int, int> gaps_on;
    for (const Gap& gap : gaps) ++gaps_on[gap.like->to.index];
    std::map<std::size_t, std::vector<Cable>> claims;
    std::set<const Cable*> claimed;
    for (const Gap& gap : gaps) {
      const Cable* cable = filling(gap, gaps_on[gap.like->to.index]);
      if (cable == nullptr || !claimed.insert(cable).second) continue;
      claims[gap.host].push_back({gap.like->adapter, gap.like->adapter_port, cable->to, cable->rate});
    }
    return claims;
  }

 private:
  using Host = SwitchGraph::Host;
  using Cable = SwitchGraph::HostCable;
  using AdapterPort = std::pair<std::string_view, int>;

  /// A cable that a host lacks.
  struct Gap {
    std::size_t host = 0;
    /// The neighbour's.
    const Cable* like = nullptr;
    /// The switch port that continues the host's pattern; empty where it has none.
    std::optional<int> port;
  };

  /// The nearest hosts by name that have the host's first adapter on the same switch.
  [[nodiscard]] std::vector<const Host*> neighbours(const Host& host) const {
    constexpr std::ptrdiff_t kEachWay = 4;
    const auto& alike = alike_.at({host.cables.front().adapter, host.cables.front().to.index});
    const auto own = std::ranges::lower_bound(alike, &host);
    return {own - std::min(kEachWay, own - alike.begin()), own + std::min(kEachWay + 1, alike.end() - own)};
  }

  void add_gaps(std::size_t index, std::vector<Gap>& gaps) const {
    const Host& host = graph_.hosts[index];
    if (host.name.empty() || host.cables.empty() || host.cables.size() > kMaxPortsPerNode) return;
    std::map<AdapterPort, const Cable*> own;
    for (const Cable& cable : host.cables) own[{cable.adapter, cable.adapter_port}] = &cable;
    const std::set<std::string_view> inactive(host.inactive.begin(), host.inactive.end());
    std::map<AdapterPort, Gap> lacking;
    for (const Host* neighbour : neighbours(host)) {
      // Racks are cabled to a pattern: all of a host's ports lie equally far from its neighbour's.
      std::set<int> offsets;
      for (const Cable& cable : neighbour->cables) {
        const auto same = own.find({cable.adapter, cable.adapter_port});
        if (same != own.end()) offsets.insert(same->second->to.port - cable.to.port);
      }
      for (const Cable& cable : neighbour->cables) {
        const AdapterPort name(cable.adapter, cable.adapter_port);
        if (own.contains(name) || inactive.contains(cable.adapter)) continue;
        Gap& gap = lacking.try_emplace(name, Gap{index, &cable}).first->second;
        if (!gap.port && offsets.size() == 1) gap = {index, &cable, cable.to.port + *offsets.begin()};
      }
    }
    for (const auto& entry : lacking) gaps.push_back(entry.second);
  }

  /// A port that fits the pattern and is empty means a missing cable, whatever else the switch has.
  [[nodiscard]] const Cable* filling(const Gap& gap, int gaps_on_switch) const {
    const int leaf = gap.like->to.index;
    const std::map<int, const Cable*>& unnamed = unnamed_on_[leaf];
    if (gap.port && unnamed.contains(*gap.port)) return unnamed.at(*gap.port);
    if (gap.port && !named_ports_.contains({leaf, *gap.port})) return nullptr;
    if (gaps_on_switch != 1 || unnamed.size() != 1) return nullptr;
    // A host without any name has adapters on the other rails too.
    const auto shows_another = [&](const Cable& cable) {
      return cable.to.index != leaf && !unnamed_on_[cable.to.index].empty();
    };
    return std::ranges::any_of(graph_.hosts[gap.host].cables, shows_another) ? nullptr
                                                                             : unnamed.begin()->second;
  }

  const SwitchGraph& graph_;
  /// Per switch, by port.
  std::vector<std::map<int, const Cable*>> unnamed_on_;
  std::set<SwitchGraph::SwitchPort> named_ports_;
  /// The hosts that have an adapter of one name on one switch.
  std::map<std::pair<std::string_view, int>, std::vector<const Host*>> alike_;
};

}  // namespace

std::vector<std::string> claim_unnamed_adapters(SwitchGraph& graph) {
  const auto is_unnamed = [](const SwitchGraph::Host& host) { return host.name.empty(); };
  if (std::ranges::none_of(graph.hosts, is_unnamed)) return {};
  std::vector<std::string> names;
  std::set<SwitchGraph::SwitchPort> claimed;
  for (const auto& [index, cables] : AdapterClaims(graph).find()) {
    SwitchGraph::Host& host = graph.hosts[index];
    for (const SwitchGraph::HostCable& cable : cables) {
      host.cables.push_back(cable);
      claimed.insert(cable.to);
      names.push_back(fmt::format("{} {}", host.name, cable.adapter));
    }
  }
  for (SwitchGraph::Host& host : graph.hosts) {
    if (is_unnamed(host))
      std::erase_if(host.cables, [&](const auto& cable) { return claimed.contains(cable.to); });
  }
  std::erase_if(graph.hosts, [&](const auto& host) { return is_unnamed(host) && host.cables.empty(); });
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

}  // namespace collsim::detail::dump
