// The hosts with missing, slow or inactive cables, and what each costs a job.
#pragma once

#include <string>
#include <vector>

#include "spec/scenario.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {

struct FlawedHost {
  std::string name;
  /// "3 of 4 cables".
  std::string reason;
  /// The share of its busbw that a large all_gather of this host and a sound one loses.
  double cost = 0;
};

/// Against the system's NICs, the costliest first. `graph` is its fabric, with the faults of its switches.
std::vector<FlawedHost> flawed_hosts(const Scenario& system, const SwitchGraph& graph);

/// Those of `system.hosts` that its `faults` name, the costliest first.
std::vector<FlawedHost> hosts_with_stated_faults(const Scenario& system);

/// Without a system, against the usual cabling of the hosts with like names. The cost is that on a node with
/// NVSwitch and a GPU beside each adapter.
std::vector<FlawedHost> flawed_hosts(const SwitchGraph& graph, int planes);

}  // namespace collsim::detail
