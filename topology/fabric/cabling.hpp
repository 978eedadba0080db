// A scenario's fabric cable by cable, whether it was given so or is planned.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "spec/scenario.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {

struct Cabling {
  std::shared_ptr<const SwitchGraph> graph;
  /// Per switch, its height above the leaves.
  std::vector<int> levels;
  /// Per switch of a dragonfly, its group. Empty for other shapes.
  std::vector<int> groups;
  /// The name of each of the job's nodes in `graph`.
  std::vector<std::string> hosts;
  /// The ports of a planned switch.
  std::optional<int> radix;
  /// One line, as Fabric::describe gives it.
  std::string description;
};

/// Before any fault. The scenario must be valid. Throws Error if the fabric is too large to hold.
Cabling cabling_of(const Scenario& scenario);

/// Whether `fabric.graph` says where the hosts' cables lead, and not only which hosts share NVLink.
bool has_switches(const FabricSpec& fabric);

/// "adaptive", "static", "ECMP" or "spray".
std::string routing_name(FabricSpec::Routing routing);

}  // namespace collsim::detail
