// What a fabric is made of, and where it is weak.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/fabric/flawed_hosts.hpp"
#include "analysis/fabric/parts.hpp"
#include "topology/fabric/cabling.hpp"

namespace collsim::detail {

struct FabricSummary {
  struct Leaf {
    int index = 0;
    std::string name;
    std::vector<std::string> hosts;
    int host_cables = 0;
    int uplinks = 0;
    Bandwidth uplink_rate;
    /// The rate to its adapters over that to other switches. Empty where either is unknown or none.
    std::optional<double> oversubscription;
    /// Its uplinks have less than the median leaf's, and less than its adapters.
    bool thin = false;
  };

  struct SlowLink {
    std::string from;
    std::string to;
    Bandwidth rate;
    Bandwidth usual;
    /// The switch at each end; a host's cable has the same at both.
    int a = 0;
    int b = 0;
  };

  /// With the faults of its switches and cables.
  Cabling cabling;
  int hosts = 0;
  /// Slurm's file gives neither.
  std::optional<int> adapters;
  std::optional<int> links;
  /// Of switches; 0 without any.
  int levels = 0;
  std::vector<Leaf> leaves;
  std::vector<SlowLink> slow_links;
  /// Of a fabric that is given cable by cable, the costliest first.
  std::vector<FlawedHost> flawed_hosts;
  /// Slurm's, with their hosts.
  std::vector<std::pair<std::string, std::vector<std::string>>> blocks;
  /// Of a planned fabric.
  std::optional<FabricParts> parts;
  Notes notes;
};

/// With the rates that the faults of switches leave, and without the cables that they take down.
std::shared_ptr<const SwitchGraph> with_switch_faults(const SwitchGraph& graph,
                                                      const std::vector<Fault>& listed);

/// The fabric of a dump or of Slurm's file, as it stands there.
FabricSummary summarize_fabric(SwitchGraph graph, Notes notes, int planes = 1);
/// The scenario's fabric, given or planned.
FabricSummary summarize_fabric(const Scenario& scenario);

/// Empty if `path` is not a fabric's file, but may name a system.
std::optional<FabricSummary> summarize_fabric_file(const std::string& path);

}  // namespace collsim::detail
