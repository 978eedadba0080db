#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <unordered_map>

#include "core/hash.hpp"
#include "core/mapped.hpp"
#include "topology/fabric/graph/merging.hpp"
#include "topology/fabric/graph/routes.hpp"

namespace collsim::detail {
namespace {

/// Per bundle, whether it is the only way to ports that cannot fill it.
std::vector<bool> roomy_bundles(const BundleGraph& graph, std::vector<Bandwidth> behind) {
  constexpr double kRounding = 1 + 1e-9;
  std::vector<bool> roomy(graph.all().size());
  std::vector<int> ways;
  std::vector<int> dead_ends;
  for (int index = 0; index < graph.switches(); ++index) {
    ways.push_back(static_cast<int>(graph.from(index).size()));
    if (ways.back() == 1) dead_ends.push_back(index);
  }
  for (std::size_t done = 0; done < dead_ends.size(); ++done) {
    const int index = dead_ends[done];
    for (const Bundle& bundle : graph.from(index)) {
      if (ways[bundle.to] == 0) continue;
      roomy[graph.number(bundle)] = roomy[graph.number(graph.reverse(bundle))] =
          bundle.rate * kRounding >= behind[index];
      behind[bundle.to] += std::min(bundle.rate, behind[index]);
      if (--ways[bundle.to] == 1) dead_ends.push_back(bundle.to);
    }
    ways[index] = 0;
  }
  return roomy;
}

/// All shortest paths from one switch to another. Stop 0 is the source and the last one the target.
class PathFan {
 public:
  struct Leg {
    int from = 0;
    int to = 0;
    const Bundle* bundle = nullptr;
  };

  PathFan(const UpDownRoutes& routes, int source, int target) {
    std::vector<UpDownRoutes::Position> stops = {*routes.start(source, target)};
    std::unordered_map<int, int> stop_of;
    std::vector<UpDownRoutes::Hop> hops;
    for (int stop = 0; stops[stop].at != target; ++stop) {
      routes.next_hops(stops[stop], target, hops);
      for (const UpDownRoutes::Hop& hop : hops) {
        const int state = hop.next.at == target ? target : routes.state_of(hop.next);
        const auto [known, is_new] = stop_of.try_emplace(state, stops.size());
        if (is_new) stops.push_back(hop.next);
        legs_.push_back({stop, known->second, hop.bundle});
      }
    }
    stops_ = stops.size();
  }

  [[nodiscard]] const std::vector<Leg>& legs() const { return legs_; }

  /// Per leg, its share of the bytes. A leg is worth what both the source can send to it and the target can
  /// take from it. With one level of spines, that is the maximum flow.
  [[nodiscard]] std::vector<double> adaptive_shares() const {
    std::vector<double> worth = supplies(false);
    std::ranges::transform(worth, supplies(true), worth.begin(), std::ranges::min);
    return shares_by(std::move(worth));
  }

  /// Each switch gives each cable the same share.
  [[nodiscard]] std::vector<double> sprayed_shares() const {
    return shares_by(mapped(legs_, [](const Leg& leg) { return static_cast<double>(leg.bundle->cables); }));
  }

 private:
  [[nodiscard]] std::vector<double> shares_by(std::vector<double> worth) const {
    std::vector<double> leaving(stops_);
    for (std::size_t leg = 0; leg < legs_.size(); ++leg) leaving[legs_[leg].from] += worth[leg];
    std::vector<double> arriving(stops_);
    arriving.front() = 1;
    for (std::size_t leg = 0; leg < legs_.size(); ++leg) {
      worth[leg] *= arriving[legs_[leg].from] / leaving[legs_[leg].from];
      arriving[legs_[leg].to] += worth[leg];
    }
    return worth;
  }

  /// Per leg, what reaches it if one end fills its cables and each switch divides by the rates of its own.
  [[nodiscard]] std::vector<double> supplies(bool from_target) const {
    const auto near = from_target ? &Leg::to : &Leg::from;
    const auto far = from_target ? &Leg::from : &Leg::to;
    std::vector<double> room(stops_);
    for (const Leg& leg : legs_) room[leg.*near] += leg.bundle->rate.gbytes();
    std::vector<double> supply(stops_);
    (from_target ? supply.back() : supply.front()) = Bandwidth::unlimited().gbytes();
    std::vector<double> reaching(legs_.size());
    for (std::size_t step = 0; step < legs_.size(); ++step) {
      const std::size_t index = from_target ? legs_.size() - 1 - step : step;
      const Leg& leg = legs_[index];
      reaching[index] = leg.bundle->rate.gbytes() * std::min(1.0, supply[leg.*near] / room[leg.*near]);
      supply[leg.*far] += reaching[index];
    }
    return reaching;
  }

  std::vector<Leg> legs_;
  std::size_t stops_ = 0;
};

/// Cables that get equal shares fill when the slowest of them does.
void slow_to_slowest_parallel(std::vector<SwitchGraph::Trunk>& trunks) {
  std::map<std::pair<int, int>, Bandwidth> slowest;
  const auto slowest_beside = [&](const SwitchGraph::Trunk& trunk) -> Bandwidth& {
    return slowest.try_emplace(std::minmax(trunk.a.index, trunk.b.index), trunk.rate).first->second;
  };
  for (const SwitchGraph::Trunk& trunk : trunks)
    slowest_beside(trunk) = std::min(slowest_beside(trunk), trunk.rate);
  for (SwitchGraph::Trunk& trunk : trunks) trunk.rate = slowest_beside(trunk);
}

/// A link is one direction of all the cables between two classes of alike switches.
class SpreadPaths final : public SwitchPaths {
 public:
  SpreadPaths(MergedNetwork merged, const FabricSpec& fabric)
      : sprays_(fabric.routing == FabricSpec::Routing::Spray),
        class_of_(std::move(merged.class_of)),
        members_(merged.network.names.size()),
        names_(merged.network.names),
        routes_({names_.size(), merged.network.trunks}, merged.network.levels, merged.network.job_leaves()),
        roomy_(fabric.congestion_control ? roomy_bundles(routes_.graph(), merged.network.job_rates)
                                         : std::vector<bool>(routes_.graph().all().size())) {
    for (auto index = static_cast<int>(class_of_.size()); index-- > 0;) members_[class_of_[index]] = index;
  }

  [[nodiscard]] std::optional<int> cables_between(int source, int target) const override {
    const auto start = routes_.start(class_of_[source], class_of_[target]);
    return start ? std::optional(routes_.hops_left(*start, class_of_[target])) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::pair<int, int>> detour() const override {
    const auto ends = routes_.detour();
    if (!ends) return std::nullopt;
    return std::pair(members_[ends->first], members_[ends->second]);
  }

  void add_path(int source, int target, PathChoice choice, float share,
                std::vector<FabricUse>& links) const override {
    constexpr std::size_t kMostRemembered = 1 << 22;
    const std::scoped_lock lock(mutex_);
    if (remembered_ > kMostRemembered) {
      paths_.clear();
      remembered_ = 0;
    }
    const auto [path, is_new] = paths_.try_emplace(pack(2 * source + (choice.evenly ? 1 : 0), target));
    if (is_new) {
      path->second = find_path(class_of_[source], class_of_[target], sprays_ || choice.evenly);
      remembered_ += path->second.size() + sizeof(*path) / sizeof(FabricUse);
    }
    for (const FabricUse use : path->second) links.push_back({use.link, use.share * share});
  }

  int add_tree(std::span<const int> leaves, int rail, float share,
               std::vector<FabricUse>& links) const override {
    std::vector<int> classes;
    for (const int leaf : leaves) classes.push_back(class_of_[leaf]);
    const UpDownRoutes::Tree tree = routes_.tree_over(classes, rail);
    const BundleGraph& graph = routes_.graph();
    for (const Bundle* bundle : tree.bundles) {
      if (roomy_[graph.number(*bundle)]) continue;
      links.insert(links.end(),
                   {{graph.number(*bundle), share}, {graph.number(graph.reverse(*bundle)), share}});
    }
    return tree.height;
  }

  [[nodiscard]] int link_count() const override { return static_cast<int>(roomy_.size()); }
  [[nodiscard]] Bandwidth line_rate(int link) const override { return routes_.graph().all()[link].rate; }
  [[nodiscard]] std::string link_name(int link) const override {
    const Bundle& bundle = routes_.graph().all()[link];
    return fmt::format("the {} from {} to {}", bundle.cables == 1 ? "cable" : "cables", names_[bundle.from],
                       names_[bundle.to]);
  }
  [[nodiscard]] LinkEnds ends(int link) const override {
    const Bundle& bundle = routes_.graph().all()[link];
    return {members_[bundle.from], members_[bundle.to]};
  }

 private:
  [[nodiscard]] std::vector<FabricUse> find_path(int source, int target, bool evenly) const {
    const PathFan fan(routes_, source, target);
    const std::vector<double> shares = evenly ? fan.sprayed_shares() : fan.adaptive_shares();
    std::vector<FabricUse> uses;
    for (std::size_t leg = 0; leg < shares.size(); ++leg) {
      const int link = routes_.graph().number(*fan.legs()[leg].bundle);
      if (!roomy_[link]) uses.push_back({link, static_cast<float>(shares[leg])});
    }
    return uses;
  }

  bool sprays_;
  std::vector<int> class_of_;
  /// By class, its first switch.
  std::vector<int> members_;
  std::vector<std::string> names_;
  UpDownRoutes routes_;
  std::vector<bool> roomy_;
  mutable std::mutex mutex_;
  mutable std::unordered_map<std::uint64_t, std::vector<FabricUse>> paths_;
  mutable std::size_t remembered_ = 0;
};

}  // namespace

std::unique_ptr<const SwitchPaths> spread_paths(const SwitchNetwork& network, const FabricSpec& fabric) {
  MergedNetwork merged = merge_alike_switches(network);
  if (fabric.routing == FabricSpec::Routing::Spray) slow_to_slowest_parallel(merged.network.trunks);
  return std::make_unique<SpreadPaths>(std::move(merged), fabric);
}

}  // namespace collsim::detail
