#include "topology/cluster.hpp"

#include <algorithm>
#include <map>

#include "spec/bonds.hpp"
#include "spec/faults.hpp"
#include "spec/validate.hpp"
#include "topology/fabric/placing.hpp"

namespace collsim {
namespace {

/// One graph per distinct list of faults.
class NodeClasses {
 public:
  NodeClasses(NodeSpec spec, std::vector<NodeGraph>& graphs) : spec_(std::move(spec)), graphs_(graphs) {}

  int class_of(const std::vector<Fault>& faults) {
    const auto index = std::find(known_.begin(), known_.end(), faults) - known_.begin();
    if (index == std::ssize(known_)) {
      known_.push_back(faults);
      graphs_.emplace_back(spec_, faults);
    }
    return static_cast<int>(index);
  }

 private:
  NodeSpec spec_;
  std::vector<NodeGraph>& graphs_;
  std::vector<std::vector<Fault>> known_;
};

}  // namespace

Cluster build_cluster(const Scenario& scenario) {
  detail::validate(scenario, detail::RankLayout::ByCaller);
  Cluster cluster{.fabric = scenario.fabric};
  detail::note_bonds(scenario, cluster.notes);
  // The fabric is built for both members of a bond, however many the job uses.
  Scenario as_cabled = scenario;
  as_cabled.node = detail::with_bond_members(scenario.node, detail::kBondMembers);
  std::vector<Fault> all = detail::place_on_fabric(as_cabled, cluster);
  std::ranges::move(detail::node_faults(scenario), std::back_inserter(all));
  std::vector<Fault> everywhere;
  for (const Fault& fault : all) {
    if (!fault.node) everywhere.push_back(fault);
  }
  std::map<int, std::vector<Fault>> by_node;
  for (const Fault& fault : all) {
    if (!fault.node) continue;
    by_node.try_emplace(*fault.node, everywhere).first->second.emplace_back(fault).node.reset();
  }

  NodeSpec shown = scenario.advertised.value_or(scenario.node);
  shown.acs = false;
  NodeClasses wired(detail::with_bond_members(scenario.node, detail::bond_members_used(scenario.job)),
                    cluster.wired);
  NodeClasses seen(std::move(shown), cluster.seen);
  for (int node = 0; node < scenario.nodes; ++node) {
    const auto own = by_node.find(node);
    const std::vector<Fault>& faults = own == by_node.end() ? everywhere : own->second;
    cluster.wired_class.push_back(wired.class_of(faults));
    cluster.seen_class.push_back(seen.class_of(detail::seen_by_nccl(faults)));
  }
  return cluster;
}

}  // namespace collsim
