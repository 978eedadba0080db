#include "topology/fabric/graph/routes.hpp"

#include <algorithm>
#include <set>

#include "core/parallel.hpp"
#include "topology/fabric/graph/search.hpp"

namespace collsim::detail {
namespace {

template <typename Candidate, typename Width>
Candidate one_of_widest(std::vector<Candidate> candidates, const Width& width, int choice) {
  const Bandwidth widest = width(std::ranges::max(candidates, {}, width));
  std::erase_if(candidates, [&](const Candidate& candidate) { return width(candidate) < widest; });
  return candidates[choice % candidates.size()];
}

}  // namespace

UpDownRoutes::UpDownRoutes(BundleGraph graph, std::vector<int> levels, const std::vector<int>& ends)
    : graph_(std::move(graph)), levels_(std::move(levels)), hops_(graph_.switches()) {
  const int switches = graph_.switches();
  const GraphSearch search(3 * switches, reversed_moves());
  const std::vector<int> islands = graph_.islands();
  for (const int target : ends) {
    throw_if_stopped();
    std::vector<int> arrivals = {state_of({target, Phase::Rising}), state_of({target, Phase::Falling})};
    std::vector<int> hops = search.distances_from(arrivals);
    const auto cut_off = std::ranges::find_if(ends, [&](int source) {
      return hops[source] == GraphSearch::kUnreached && islands[source] == islands[target];
    });
    if (cut_off == ends.end()) {
      hops.resize(2 * static_cast<std::size_t>(switches));
    } else {
      if (!detour_) detour_ = {target, *cut_off};
      arrivals.push_back(state_of({target, Phase::Free}));
      hops = search.distances_from(arrivals);
    }
    hops_[target].resize(hops.size());
    std::ranges::transform(hops, hops_[target].begin(), [](int count) {
      return count == GraphSearch::kUnreached ? kNoPath : std::min<int>(count, kNoPath);
    });
  }
}

std::optional<UpDownRoutes::Position> UpDownRoutes::after(Position position, const Bundle& bundle) const {
  const int climb = levels_[bundle.to] - levels_[bundle.from];
  if (position.phase == Phase::Falling && climb > 0) return std::nullopt;
  return Position{bundle.to, position.phase == Phase::Rising && climb < 0 ? Phase::Falling : position.phase};
}

std::vector<std::pair<int, int>> UpDownRoutes::reversed_moves() const {
  std::vector<std::pair<int, int>> moves;
  for (const Phase phase : {Phase::Rising, Phase::Falling, Phase::Free}) {
    for (const Bundle& bundle : graph_.all()) {
      const Position before{bundle.from, phase};
      if (const auto next = after(before, bundle)) moves.emplace_back(state_of(*next), state_of(before));
    }
  }
  return moves;
}

std::optional<UpDownRoutes::Position> UpDownRoutes::start(int source, int target) const {
  for (const Phase phase : {Phase::Rising, Phase::Free}) {
    const Position position{source, phase};
    if (state_of(position) < std::ssize(hops_[target]) && hops_left(position, target) != kNoPath)
      return position;
  }
  return std::nullopt;
}

void UpDownRoutes::next_hops(Position position, int target, std::vector<Hop>& hops) const {
  hops.clear();
  const int left = hops_left(position, target);
  for (const Bundle& bundle : graph_.from(position.at)) {
    const auto next = after(position, bundle);
    if (next && hops_left(*next, target) == left - 1) hops.push_back({&bundle, *next});
  }
}

UpDownRoutes::Tree UpDownRoutes::tree_over(std::span<const int> leaves, int choice) const {
  int lowest = kNoPath;
  std::vector<int> roots = {leaves.front()};
  for (int root = 0; root < graph_.switches(); ++root) {
    int depth = 0;
    for (auto leaf = leaves.begin(); leaf != leaves.end() && depth <= lowest; ++leaf) {
      const auto from = start(root, *leaf);
      depth = std::max<int>(depth, from ? hops_left(*from, *leaf) : kNoPath + 1);
    }
    if (depth < lowest) roots.clear();
    if (depth <= lowest) roots.push_back(root);
    lowest = std::min(lowest, depth);
  }
  const int root = one_of_widest(
      roots, [&](int index) { return graph_.total_rate(index); }, choice);
  Tree tree{.height = lowest + 1};
  std::set<int> joined;
  std::vector<Hop> hops;
  for (const int leaf : leaves) {
    for (Position position = start(root, leaf).value_or(Position{leaf}); position.at != leaf;) {
      next_hops(position, leaf, hops);
      const auto known =
          std::ranges::find_if(hops, [&](const Hop& hop) { return joined.contains(hop.next.at); });
      const Hop hop = known != hops.end()
                          ? *known
                          : one_of_widest(
                                hops, [](const Hop& each) { return each.bundle->rate; }, choice);
      if (joined.insert(hop.next.at).second) tree.bundles.push_back(hop.bundle);
      position = hop.next;
    }
  }
  return tree;
}

}  // namespace collsim::detail
