// The switches and cables to buy for a planned fabric.
#pragma once

#include <string>
#include <vector>

#include "topology/fabric/cabling.hpp"

namespace collsim::detail {

struct FabricParts {
  struct Switches {
    /// "leaf", "spine" or "core"; in a dragonfly, "group".
    std::string role;
    int count = 0;
    int ports = 0;
    /// By the fullest of them.
    int ports_used = 0;
  };
  struct Cables {
    /// "host to leaf", "leaf to spine" or "spine to core"; in a dragonfly, "local" and "global" for those
    /// two.
    std::string role;
    Bandwidth rate;
    int count = 0;
  };

  /// From the hosts up.
  std::vector<Switches> switches;
  std::vector<Cables> cables;
};

/// `planned` is the `cabling_of` a scenario without a graph, and so has a radix. Warns of switches that have
/// too few ports, and says if leaves have uplinks for more hosts than there are.
FabricParts parts_to_buy(const Cabling& planned, Notes& notes);

/// "leaf", "spine", "core", and above that "level 4" and so on.
std::string level_name(int level);

}  // namespace collsim::detail
