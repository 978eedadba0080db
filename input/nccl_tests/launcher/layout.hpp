// The nodes and processes that a launcher's line would start on a system.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "input/nccl_tests/launcher/line.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// What collsim's own flags say, which goes before the line.
struct OwnLayout {
  std::optional<int> nodes;
  std::optional<int> per_node;
  /// nccl-tests' -t times -g.
  int ranks_per_process = 1;
};

/// A count is 0 where the line leaves it to the scenario.
struct LaunchLayout {
  int nodes = 0;
  int per_node = 0;
  /// In rank order. Empty unless the line decides all of them, and the system names its hosts.
  std::vector<std::string> hosts;
  /// The option by which the ranks go to the hosts in turn. Empty where they fill one host after another.
  std::string dealt_by;
};

/// Reads the line's host file if it is here. Throws Error, naming the option, unless all nodes get equally
/// many processes.
LaunchLayout lay_out(const LauncherLine& line, const Scenario& system, const OwnLayout& own, Notes& notes);

}  // namespace collsim::detail
