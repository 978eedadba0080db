#include "transport/skeleton/tree_paths.hpp"

#include "algorithms/forest.hpp"

namespace collsim::detail {
namespace {

/// An edge counts 1. These only rank paths of equally many edges, so they need not be exact.
constexpr double kHopInNode = 0.3;
constexpr double kSwitch = 0.03;

struct DomainTree {
  Forest forest;
  /// By domain, the child on its longest way down, or -1.
  std::vector<int> deepest_child;

  void mark_way_up(int domain, std::vector<bool>& marks) const {
    for (; domain >= 0; domain = forest.parent(domain)) marks[domain] = true;
  }
  void mark_way_down(int domain, std::vector<bool>& marks) const {
    for (; domain >= 0; domain = deepest_child[domain]) marks[domain] = true;
  }
};

DomainTree measure_tree(const Schedule& schedule, const Router& router, int channel) {
  const Plan& plan = schedule.plan();
  const auto domains = static_cast<int>(plan.domains.size());
  std::vector<int> parents(domains, -1);
  std::vector<DomainEdge> ups(domains);
  std::vector<DomainEdge> edges;
  for (int domain = 0; domain < domains; ++domain) {
    edges.clear();
    schedule.add_edges(channel, domain, edges);
    if (edges.empty()) continue;
    ups[domain] = edges.front();
    parents[domain] = plan.domain_of_rank[ups[domain].to];
  }
  DomainTree tree{Forest(std::move(parents)), std::vector<int>(domains, -1)};
  std::vector<double> depths(domains);
  for (auto domain = tree.forest.top_down().rbegin(); domain != tree.forest.top_down().rend(); ++domain) {
    const int parent = tree.forest.parent(*domain);
    if (parent < 0) continue;
    const DomainEdge edge = ups[*domain];
    const double depth = depths[*domain] + 1 + (edge.to == ups[parent].from ? 0 : kHopInNode) +
                         kSwitch * router.switches_between(edge.from, edge.to, channel);
    if (depth <= depths[parent]) continue;
    depths[parent] = depth;
    tree.deepest_child[parent] = *domain;
  }
  return tree;
}

std::vector<int> around_core(const DomainTree& tree, const std::vector<bool>& core) {
  std::vector<bool> marks(core.size());
  for (int domain = 0; domain < std::ssize(core); ++domain) {
    if (!core[domain]) continue;
    tree.mark_way_up(domain, marks);
    for (const int child : tree.forest.children(domain)) tree.mark_way_down(child, marks);
  }
  std::vector<int> kept;
  for (int domain = 0; domain < std::ssize(marks); ++domain) {
    if (marks[domain]) kept.push_back(domain);
  }
  return kept;
}

}  // namespace

KeptDomains domains_on_critical_paths(const Schedule& schedule, const Router& router,
                                      const KeptDomains& suspects) {
  // The second has no channel in the smallest operations.
  std::array<std::optional<DomainTree>, 2> trees;
  std::vector<bool> core(schedule.plan().domains.size());
  for (int channel = 0; channel < schedule.shape().channels; ++channel) {
    std::optional<DomainTree>& slot = trees.at(schedule.tree_of(channel));
    if (slot) continue;
    const DomainTree& tree = slot.emplace(measure_tree(schedule, router, channel));
    tree.mark_way_down(tree.forest.roots().front(), core);
    for (const int domain : suspects.at(schedule.tree_of(channel))) {
      tree.mark_way_up(domain, core);
      tree.mark_way_down(domain, core);
    }
  }
  KeptDomains kept;
  for (std::size_t index = 0; index < trees.size(); ++index) {
    if (const auto& tree = trees.at(index)) kept.at(index) = around_core(*tree, core);
  }
  return kept;
}

}  // namespace collsim::detail
