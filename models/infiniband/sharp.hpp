// SHARP: trees of switches that sum what the nodes send up, and return the result to all of them.
#pragma once

#include <map>
#include <span>

#include "core/parameter_table.hpp"
#include "models/link_list.hpp"
#include "planner/plan.hpp"
#include "topology/fabric/fabric.hpp"

namespace collsim::detail {

void declare_sharp_parameters(ParameterTable& table);

/// The streaming rate of an aggregation tree with this many levels of switches.
Bandwidth sharp_rate(const Parameters& parameters, Bandwidth line_rate, int levels);
Duration sharp_latency(const Parameters& parameters, int levels);

/// One link for the rate of each possible tree, which is known by its first node, its rail and its height.
class SharpTrees {
 public:
  /// The fabric's links begin at `first_fabric_link`, and those of the trees follow them.
  SharpTrees(const Fabric& fabric, sim::LinkId first_fabric_link)
      : fabric_(fabric), first_fabric_link_(first_fabric_link) {}

  /// Of the trees that one node can be the first of. They are the same for every node.
  [[nodiscard]] std::vector<Bandwidth> capacities_per_node(const Parameters& parameters) const;
  /// All but its capacity.
  [[nodiscard]] LinkInfo info(sim::LinkId link) const;

  /// Adds the links of the tree over `members`, and returns its height. Each link carries the data once each
  /// way, however many nodes are below it. `lanes` are the ports of the first member's device.
  int add_tree(Segment& wire, std::span<const PortRef> members, std::span<const int> lanes,
               float weight) const;

 private:
  [[nodiscard]] sim::LinkId first_link() const { return first_fabric_link_ + fabric_.link_count(); }

  const Fabric& fabric_;
  sim::LinkId first_fabric_link_;
};

int sharp_trees_per_switch(const Parameters& parameters);

/// A leaf switch holds only a few streaming trees, and communicators take them as they are created.
class SharpReservations {
 public:
  SharpReservations(const Fabric& fabric, int trees_per_switch) : fabric_(fabric), limit_(trees_per_switch) {}

  /// Takes one tree per rail that the plan's heads use, on each of their leaves; or none, if a leaf is full.
  bool try_reserve(const Plan& plan);

 private:
  const Fabric& fabric_;
  int limit_;
  std::map<int, int> trees_on_leaf_;
};

}  // namespace collsim::detail
