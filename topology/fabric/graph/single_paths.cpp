#include <fmt/format.h>

#include "topology/fabric/graph/routes.hpp"
#include "topology/fabric/graph/switch_paths.hpp"

namespace collsim::detail {
namespace {

/// A link is one direction of one cable.
class SinglePaths final : public SwitchPaths {
 public:
  explicit SinglePaths(SwitchNetwork network)
      : network_(std::move(network)),
        routes_({network_.names.size(), network_.trunks}, network_.levels, network_.job_leaves()) {}

  [[nodiscard]] std::optional<int> cables_between(int source, int target) const override {
    const auto start = routes_.start(source, target);
    return start ? std::optional(routes_.hops_left(*start, target)) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::pair<int, int>> detour() const override { return routes_.detour(); }

  /// Each switch uses up a digit of the choice. So destinations that differ part as early as they can, and
  /// those that share a spine take different cables down from it.
  void add_path(int source, int target, PathChoice choice, float share,
                std::vector<FabricUse>& links) const override {
    std::vector<UpDownRoutes::Hop> hops;
    std::uint64_t into_last = choice.at_leaves;
    for (auto position = *routes_.start(source, target); position.at != target;) {
      routes_.next_hops(position, target, hops);
      const bool first = position.at == source;
      const bool last = hops.front().next.at == target;
      const Pick pick = pick_cable(hops, last ? into_last : (first ? choice.at_leaves : choice.above));
      links.push_back({routes_.graph().cable(*pick.hop.bundle, pick.nth), share});
      if (first) into_last /= hops.size();
      choice.above = first ? choice.above * pick.hop.bundle->cables + pick.nth : choice.above / hops.size();
      position = pick.hop.next;
    }
  }

  int add_tree(std::span<const int> leaves, int rail, float share,
               std::vector<FabricUse>& links) const override {
    const UpDownRoutes::Tree tree = routes_.tree_over(leaves, rail);
    for (const Bundle* bundle : tree.bundles) {
      const int cable = routes_.graph().cable(*bundle, rail % bundle->cables);
      links.insert(links.end(), {{cable, share}, {cable ^ 1, share}});
    }
    return tree.height;
  }

  [[nodiscard]] int link_count() const override { return 2 * static_cast<int>(network_.trunks.size()); }
  [[nodiscard]] Bandwidth line_rate(int link) const override { return network_.trunks[link / 2].rate; }
  [[nodiscard]] std::string link_name(int link) const override {
    const SwitchGraph::Trunk& trunk = network_.trunks[link / 2];
    const auto [from, to] = link % 2 == 0 ? std::pair(trunk.a, trunk.b) : std::pair(trunk.b, trunk.a);
    return fmt::format("the cable from {}:{} to {}:{}", network_.names[from.index], from.port,
                       network_.names[to.index], to.port);
  }
  [[nodiscard]] LinkEnds ends(int link) const override {
    const SwitchGraph::Trunk& trunk = network_.trunks[link / 2];
    return link % 2 == 0 ? LinkEnds{trunk.a.index, trunk.b.index} : LinkEnds{trunk.b.index, trunk.a.index};
  }

 private:
  struct Pick {
    UpDownRoutes::Hop hop;
    int nth = 0;
  };

  /// Counts through the first cable to each neighbour, then the second, and so on.
  static Pick pick_cable(const std::vector<UpDownRoutes::Hop>& hops, std::uint64_t choice) {
    std::uint64_t cables = 0;
    int fewest = hops.front().bundle->cables;
    for (const UpDownRoutes::Hop& hop : hops) {
      cables += hop.bundle->cables;
      fewest = std::min(fewest, hop.bundle->cables);
    }
    choice %= cables;
    int nth = static_cast<int>(std::min<std::uint64_t>(fewest, choice / hops.size()));
    for (choice -= nth * hops.size();; ++nth) {
      for (const UpDownRoutes::Hop& hop : hops) {
        if (nth < hop.bundle->cables && choice-- == 0) return {hop, nth};
      }
    }
  }

  SwitchNetwork network_;
  UpDownRoutes routes_;
};

}  // namespace

std::unique_ptr<const SwitchPaths> single_paths(SwitchNetwork network) {
  return std::make_unique<SinglePaths>(std::move(network));
}

}  // namespace collsim::detail
