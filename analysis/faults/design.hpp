// What was ordered, and how the files that came from the machine fall short of it.
#pragma once

#include "analysis/faults/cabled_hosts.hpp"
#include "analysis/faults/loss.hpp"
#include "spec/imported_node.hpp"

namespace collsim::detail {

struct Design {
  /// `hosts` count as nodes, whatever their cables.
  Design(const Scenario& found, const std::vector<std::string>& hosts);

  /// Without the flaws of an imported node or of a dump. Its `faults` stay, since the user stated them.
  Scenario system;
  CabledHosts cabled;
  /// Empty unless the node was imported.
  ImportedNode imported;
  /// The faults that no verdict can show, since only the machine's own files say what was ordered.
  std::vector<std::string> unseen;
};

struct CostlyVariables {
  std::vector<std::string> names;
  /// "NCCL_P2P_LEVEL=LOC".
  std::string settings;
  /// The share of the rate that they leave.
  double share = 1;
  /// The settings, and the rates with and without them.
  std::string text;
};

/// Those of `names` in the test's environment that cost it more than `least_cost` of its rate. Empty if none
/// does.
std::optional<CostlyVariables> costly_variables(const std::vector<std::string>& names, TestPoint test,
                                                Predictor& predictor, double least_cost = 0.1);

}  // namespace collsim::detail
