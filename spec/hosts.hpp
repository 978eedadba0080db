// Hosts by name: those of a job, and those of a fabric.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spec/scenario.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {

/// Finds a host in any letter case, and with or without its domain where that is unambiguous.
class HostIndex {
 public:
  explicit HostIndex(std::vector<std::string> names);
  explicit HostIndex(const SwitchGraph& graph);

  [[nodiscard]] std::optional<int> find(std::string_view name) const;
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

 private:
  static constexpr int kSeveral = -1;

  std::vector<std::string> names_;
  std::unordered_map<std::string, int> by_name_;
  std::unordered_map<std::string, int> by_short_name_;
};

/// A fabric's named hosts, by whether they can be the scenario's node.
struct FabricHosts {
  /// They have cables for more than half of its NICs, or for half and a name like the others'.
  std::vector<std::string> nodes;
  /// Named like nodes, but with too few cables to be taken for one.
  std::vector<std::string> stranded;
};
FabricHosts fabric_hosts(const Scenario& scenario);
/// All of `scenario.hosts`, or else the fabric's nodes and its stranded hosts.
std::vector<std::string> ordered_hosts(const Scenario& scenario);

/// The name of each node: the first of `scenario.hosts`, or else of the fabric's nodes. Empty if neither has
/// any.
std::vector<std::string> job_hosts(const Scenario& scenario);

/// "gpu-#-#" for "gpu-12-3".
std::string shape_of_name(std::string_view name);

/// "a, b, c and 5 more", for a message.
std::string some_names(const std::vector<std::string>& names);

/// Puts "gpu9" before "gpu10".
bool natural_less(std::string_view a, std::string_view b);

}  // namespace collsim::detail
