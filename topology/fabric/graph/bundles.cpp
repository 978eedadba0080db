#include "topology/fabric/graph/bundles.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "core/mapped.hpp"
#include "topology/fabric/graph/search.hpp"

namespace collsim::detail {
namespace {

GraphSearch search_over(const BundleGraph& graph) {
  const auto edges =
      mapped(graph.all(), [](const Bundle& bundle) { return std::pair(bundle.from, bundle.to); });
  return {graph.switches(), edges};
}

}  // namespace

BundleGraph::BundleGraph(std::size_t switches, const std::vector<SwitchGraph::Trunk>& trunks)
    : starts_(switches + 1) {
  std::vector<std::tuple<int, int, int>> directed;
  for (int index = 0; index < std::ssize(trunks); ++index) {
    const SwitchGraph::Trunk& trunk = trunks[index];
    if (trunk.a.index == trunk.b.index) continue;
    directed.emplace_back(trunk.a.index, trunk.b.index, 2 * index);
    directed.emplace_back(trunk.b.index, trunk.a.index, 2 * index + 1);
  }
  std::ranges::sort(directed);
  for (const auto& [from, to, cable] : directed) {
    if (bundles_.empty() || bundles_.back().from != from || bundles_.back().to != to) {
      bundles_.push_back({.from = from, .to = to, .first_cable = static_cast<int>(cables_.size())});
      ++starts_[from + 1];
    }
    bundles_.back().rate += trunks[cable / 2].rate;
    ++bundles_.back().cables;
    cables_.push_back(cable);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

const Bundle& BundleGraph::reverse(const Bundle& bundle) const {
  return *std::ranges::lower_bound(from(bundle.to), bundle.from, {}, &Bundle::to);
}

Bandwidth BundleGraph::total_rate(int index) const {
  Bandwidth total;
  for (const Bundle& bundle : from(index)) total += bundle.rate;
  return total;
}

std::vector<int> BundleGraph::islands() const { return search_over(*this).components(); }

std::vector<int> BundleGraph::distances_from(const std::vector<int>& sources) const {
  std::vector<int> distances = search_over(*this).distances_from(sources);
  std::ranges::replace(distances, GraphSearch::kUnreached, 0);
  return distances;
}

}  // namespace collsim::detail
