#include "topology/fabric/switch_faults.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "spec/hosts.hpp"
#include "spec/member.hpp"

namespace collsim::detail {
namespace {

/// `paths` are the switches' names in lower case, between slashes.
std::vector<int> switches_named(const std::vector<std::string>& paths, const std::string& name) {
  const std::string part = "/" + to_lower(name) + "/";
  std::vector<int> found;
  for (int index = 0; index < std::ssize(paths); ++index) {
    if (paths[index].find(part) != std::string::npos) found.push_back(index);
  }
  return found;
}

std::vector<SwitchGraph::SwitchPort> cabled_ports(const SwitchGraph& graph) {
  std::vector<SwitchGraph::SwitchPort> ports;
  for (const SwitchGraph::Trunk& trunk : graph.trunks) ports.insert(ports.end(), {trunk.a, trunk.b});
  for (const SwitchGraph::Host& host : graph.hosts) {
    for (const SwitchGraph::HostCable& cable : host.cables) ports.push_back(cable.to);
  }
  std::ranges::sort(ports);
  return ports;
}

}  // namespace

bool names_a_switch(const Fault& fault) { return !fault.fabric_switch.empty(); }

SwitchFaults::SwitchFaults(const SwitchGraph& graph, const std::vector<Fault>& faults) {
  if (std::ranges::none_of(faults, names_a_switch)) return;
  const auto paths =
      mapped(graph.switches, [](const std::string& name) { return "/" + to_lower(name) + "/"; });
  const std::vector<SwitchGraph::SwitchPort> ports = cabled_ports(graph);
  for (std::size_t i = 0; i < faults.size(); ++i) {
    const Fault& fault = faults[i];
    if (!names_a_switch(fault)) continue;
    const Member at = Member() / "faults" / i;
    const std::vector<int> named = switches_named(paths, fault.fabric_switch);
    if (named.empty()) {
      (at / "switch")
          .fail(fmt::format("the fabric has no switch {}, but {}{}", quote(fault.fabric_switch),
                            some_names(graph.switches), suggestion(fault.fabric_switch, graph.switches)));
    }
    if (fault.port && named.size() > 1) {
      (at / "switch")
          .fail(fmt::format("{} stands for {} switches, such as {}; a port needs one",
                            quote(fault.fabric_switch), named.size(), quote(graph.switches[named.back()])));
    }
    if (fault.port && !std::ranges::binary_search(ports, SwitchGraph::SwitchPort{named[0], *fault.port}))
      (at / "port")
          .fail(fmt::format("{} has no cable on port {}", quote(graph.switches[named[0]]), *fault.port));
    for (const int index : named) faults_.emplace(index, &fault);
  }
}

void SwitchFaults::apply(SwitchGraph::SwitchPort end, CableState& state) const {
  for (auto [each, last] = faults_.equal_range(end.index); each != last; ++each) {
    const Fault& fault = *each->second;
    if (fault.port.value_or(end.port) != end.port || state.rate == Bandwidth()) continue;
    state = {fault.down ? Bandwidth() : fault.speed.value_or(state.rate),
             fault.slowdown.value_or(state.slowdown)};
  }
}

CableState SwitchFaults::state_of(const SwitchGraph::HostCable& cable) const {
  CableState state{cable.rate};
  apply(cable.to, state);
  return state;
}

std::vector<SwitchGraph::Trunk> SwitchFaults::working(const std::vector<SwitchGraph::Trunk>& trunks) const {
  std::vector<SwitchGraph::Trunk> left;
  for (const SwitchGraph::Trunk& trunk : trunks) {
    CableState state{trunk.rate};
    apply(trunk.a, state);
    apply(trunk.b, state);
    if (state.rate > Bandwidth()) left.push_back({trunk.a, trunk.b, state.rate / state.slowdown});
  }
  return left;
}

}  // namespace collsim::detail
