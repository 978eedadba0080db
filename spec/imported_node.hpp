// A listing or a log shows a node as it is, flaws included. Verdicts need it as it was built to be.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "spec/node.hpp"

namespace collsim::detail {

/// Whether a link is a step slower than it should be. Line coding alone takes up to a fifth of a nominal
/// rate.
inline bool is_below_nominal(Bandwidth found, Bandwidth nominal) { return found < nominal * 0.79; }

struct NodeFlaw {
  /// As in the fault catalogue.
  std::string code;
  /// "gpu3 has a PCIe link of gen5x8 instead of gen5x16".
  std::string text;
  /// Its parts: "gpu3", and "a PCIe link of gen5x8 instead of gen5x16".
  std::vector<std::string> devices = {};
  std::string what = {};
};

struct ImportedNode {
  /// Without the flaws.
  NodeSpec designed;
  std::vector<NodeFlaw> flaws;
  /// Says what looks like a flaw, but may have been ordered so. Empty if nothing does.
  std::string doubt;
  /// The keys of `job.env` that the log gave, and the user did not.
  std::set<std::string> logged_variables;
};

}  // namespace collsim::detail
