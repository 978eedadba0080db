#include "topology/bonds.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::int64_t kBondMembers = 2;

/// The planner refuses a value that cannot be read.
std::int64_t queue_pairs_of(const Job& job) {
  const auto set = job.env.find("NCCL_IB_QPS_PER_CONNECTION");
  return set == job.env.end() ? 1 : std::max<std::int64_t>(parse_integer(trim(set->second)).value_or(1), 1);
}

bool is_bond(const NetPort& port) { return port.name.starts_with("mlx5_bond_"); }

}  // namespace

bool has_bond(const NodeSpec& node) { return std::ranges::any_of(net_ports(node), is_bond); }

Scenario with_bonds_as_used(Scenario scenario, Notes& notes) {
  // A connection's queue pairs take the members in turn and carry equal parts, so the fuller one is the
  // limit.
  const std::int64_t pairs = queue_pairs_of(scenario.job);
  const double members_used = static_cast<double>(pairs) / divide_up(pairs, kBondMembers);
  std::vector<std::string> names;
  for_each_item(scenario.node, [&](Item& item) {
    for (NetPort& port : item.ports) {
      if (!is_bond(port)) continue;
      port.speed = port.speed * members_used;
      names.push_back(port.name);
    }
  });
  if (!names.empty() && scenario.nodes > 1) {
    notes.assume("bonded-ports",
                 fmt::format("a bond ({}) has two ports of the stated speed, and {}", in_words(names, 2),
                             pairs == 1 ? "NCCL uses one unless NCCL_IB_QPS_PER_CONNECTION is 2 or more"
                                        : "a connection's queue pairs take them in turn"));
  }
  return scenario;
}

}  // namespace collsim::detail
