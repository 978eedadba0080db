// A fabric as it is cabled: what a dump shows, or as much of it as Slurm knows.
#pragma once

#include <string>
#include <vector>

#include "core/units.hpp"

namespace collsim {

struct SwitchGraph {
  struct SwitchPort {
    /// An index into `switches`.
    int index = 0;
    int port = 0;
    auto operator<=>(const SwitchPort&) const = default;
  };

  /// A cable between two switches. Rates are those of the data, in one direction.
  struct Trunk {
    SwitchPort a;
    SwitchPort b;
    Bandwidth rate;
    bool operator==(const Trunk&) const = default;
  };

  /// A cable from a host to a switch.
  struct HostCable {
    /// Such as "mlx5_0".
    std::string adapter;
    int adapter_port = 1;
    SwitchPort to;
    Bandwidth rate;
    bool operator==(const HostCable&) const = default;
  };

  struct Host {
    /// Empty for an adapter that does not say whose it is.
    std::string name;
    std::vector<HostCable> cables;
    /// Its NVLink domain, where Slurm names one.
    std::string block;
    /// Its adapters whose link is up but not Active. Such a link carries nothing, and is not among `cables`.
    std::vector<std::string> inactive = {};
    bool operator==(const Host&) const = default;
  };

  std::vector<std::string> switches;
  std::vector<Host> hosts;
  std::vector<Trunk> trunks;
  /// The cables only say what hangs below what, with `a` below `b`. Their rates and adapters are empty, and
  /// the rest of FabricSpec fills them in.
  bool placement_only = false;
  bool operator==(const SwitchGraph&) const = default;
};

}  // namespace collsim
