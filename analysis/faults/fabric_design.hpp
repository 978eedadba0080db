// A dump shows a fabric as it is. The system says what was ordered: a cable at each NIC's rate, and uplinks
// that carry those at the stated oversubscription.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "spec/imported_node.hpp"
#include "spec/scenario.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {

/// How a host's cables fall short.
struct CableFlaw {
  /// As in the fault catalogue.
  std::string_view code;
  /// What it has: "7 of 8 cables".
  std::string text;
  /// Of the rate that its cables should have together.
  double share = 1;
  /// What they do to its NICs.
  std::vector<Fault> faults;
};

/// The rate that a NIC should have, and that of its cables.
struct CabledNic {
  int number = 0;
  Bandwidth wanted;
  Bandwidth found;
};

/// Empty if no NIC is short. `inactive` names the host's adapters whose link is not active.
std::optional<CableFlaw> flaw_of_cables(const std::vector<CabledNic>& nics,
                                        const std::vector<std::string>& inactive);

struct FabricDesign {
  /// The system's graph, with the nodes' cables and the trunks as they were ordered.
  std::shared_ptr<const SwitchGraph> graph;
  /// By the host's index in it. Hosts that are no nodes have their flaws too.
  std::map<int, CableFlaw> host_flaws;
  /// By the switch's index, what it has: "an uplink at 200 Gb/s, where most have 400".
  std::map<int, std::string> switch_flaws;
  /// Every leaf has more than its nodes need, and nothing says how much more was ordered.
  bool has_spare_uplinks = false;
};

/// The system's fabric must be given cable by cable. `nodes` are indices of its hosts. What the system's
/// `faults` state is no flaw.
FabricDesign fabric_design(const Scenario& system, const std::vector<int>& nodes);

}  // namespace collsim::detail
