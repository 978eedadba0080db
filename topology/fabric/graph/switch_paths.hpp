// How bytes cross a graph of switches under one kind of routing.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "spec/switch_graph.hpp"
#include "topology/fabric/fabric.hpp"

namespace collsim::detail {

/// The switches and the cables between them that work.
struct SwitchNetwork {
  std::vector<std::string> names;
  std::vector<SwitchGraph::Trunk> trunks;
  std::vector<int> levels;
  /// Per switch, the rate of the job's ports on it. Paths run between the switches that have some.
  std::vector<Bandwidth> job_rates;

  [[nodiscard]] std::vector<int> job_leaves() const {
    std::vector<int> leaves;
    for (int index = 0; index < std::ssize(job_rates); ++index) {
      if (job_rates[index] > Bandwidth()) leaves.push_back(index);
    }
    return leaves;
  }
};

/// What picks among equal cables, where a connection takes one path.
struct PathChoice {
  /// Out of the first switch and into the last.
  std::uint64_t at_leaves = 0;
  std::uint64_t above = 0;
  /// Where it takes all: they get equal shares, whatever the routing.
  bool evenly = false;
};

/// Switches are named by their index in the SwitchNetwork. Links are as in Fabric.
class SwitchPaths {
 public:
  virtual ~SwitchPaths() = default;

  /// Empty if no path joins the two.
  [[nodiscard]] virtual std::optional<int> cables_between(int source, int target) const = 0;
  /// Two of the job's leaves that no up-and-down path joins, though another does.
  [[nodiscard]] virtual std::optional<std::pair<int, int>> detour() const = 0;
  /// The switches must be connected, here and below.
  virtual void add_path(int source, int target, PathChoice choice, float share,
                        std::vector<FabricUse>& links) const = 0;
  /// Returns the tree's height.
  virtual int add_tree(std::span<const int> leaves, int rail, float share,
                       std::vector<FabricUse>& links) const = 0;

  [[nodiscard]] virtual int link_count() const = 0;
  [[nodiscard]] virtual Bandwidth line_rate(int link) const = 0;
  [[nodiscard]] virtual std::string link_name(int link) const = 0;
  [[nodiscard]] virtual LinkEnds ends(int link) const = 0;
};

/// Static routing and ECMP: a connection takes one cable at each switch.
std::unique_ptr<const SwitchPaths> single_paths(SwitchNetwork network);
/// Adaptive routing and spraying: it spreads over all of them, by their rates or blindly.
std::unique_ptr<const SwitchPaths> spread_paths(const SwitchNetwork& network, const FabricSpec& fabric);

}  // namespace collsim::detail
