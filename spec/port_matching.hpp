// Which of a host's cables in a fabric is which NIC of the node.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spec/node.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {

/// The node's ports without its management interfaces, unless it has no others.
std::vector<NetPort> fabric_ports(const NodeSpec& node);

struct PortMatch {
  /// Per cable, an index into `fabric_ports`; empty for a cable to an adapter that the node lacks.
  std::vector<std::optional<int>> port_of_cable;
  bool by_name = false;
};

/// Matches by name if that accounts for all the adapters or for all the NICs, and otherwise in order, without
/// the surplus adapters that look most like storage's. A host that lacks some adapters is matched like the
/// many hosts that have them all, so that its rails stay theirs.
class PortMatcher {
 public:
  PortMatcher(const SwitchGraph& graph, const NodeSpec& node, int planes);

  [[nodiscard]] PortMatch match(const SwitchGraph::Host& host) const;
  [[nodiscard]] const std::vector<NetPort>& ports() const { return ports_; }

 private:
  using Names = std::vector<std::string>;

  [[nodiscard]] Names cable_names(const SwitchGraph::Host& host) const;
  [[nodiscard]] std::optional<int> port_named(const std::string& name) const;
  void weigh_adapters(const SwitchGraph& graph);
  [[nodiscard]] Names without_surplus(Names names) const;

  /// What the adapters of one name have, over all the hosts that can be the node.
  struct AdapterSigns {
    Bandwidth fastest;
    /// The most cables of other hosts, such as storage servers, on one of their switches.
    int strangers = 0;
  };

  std::map<std::string, AdapterSigns> signs_;
  std::vector<NetPort> ports_;
  /// An adapter's cables are one NIC's: one to each plane, or a bond's members.
  bool split_ = false;
  /// The commonest first.
  std::vector<Names> usual_;
};

}  // namespace collsim::detail
