#include "spec/bonds.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "spec/variables.hpp"

namespace collsim::detail {

bool is_bond(const NetPort& port) { return port.name.starts_with("mlx5_bond_"); }

bool has_bond(const NodeSpec& node) { return std::ranges::any_of(net_ports(node), is_bond); }

double bond_members_used(const Job& job) {
  const auto set = job.env.find("NCCL_IB_QPS_PER_CONNECTION");
  if (set == job.env.end()) return 1;
  // The planner refuses a value that cannot be read.
  const std::int64_t pairs = std::max<std::int64_t>(parse_variable_number(set->second).value_or(1), 1);
  // A connection's queue pairs take the members in turn and carry equal parts, so the fuller one is the
  // limit.
  const std::int64_t on_fuller = pairs - pairs / kBondMembers;
  return static_cast<double>(pairs) / static_cast<double>(on_fuller);
}

NodeSpec with_bond_members(NodeSpec node, double members) {
  for_each_item(node, [&](Item& item) {
    for (NetPort& port : item.ports) {
      if (is_bond(port)) port.speed = port.speed * members;
    }
  });
  return node;
}

void note_bonds(const Scenario& scenario, Notes& notes) {
  std::vector<std::string> names;
  for (const NetPort& port : net_ports(scenario.node)) {
    if (is_bond(port)) names.push_back(port.name);
  }
  if (names.empty() || scenario.nodes == 1) return;
  notes.assume("bonded-ports",
               fmt::format("a bond ({}) has two ports of the stated speed, and {}", in_words(names, 2),
                           bond_members_used(scenario.job) == 1
                               ? "NCCL uses one unless NCCL_IB_QPS_PER_CONNECTION is 2 or more"
                               : "a connection's queue pairs take them in turn"));
}

}  // namespace collsim::detail
