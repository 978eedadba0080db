#include "sim/shortcuts/contention.hpp"

#include <algorithm>
#include <map>

#include "core/parallel.hpp"

namespace collsim::detail::sim {
namespace {

/// Besides each group's busiest link, this many of the busiest overall are followed through time.
constexpr std::size_t kSampledLinks = 48;

class ContentionAnalysis {
 public:
  explicit ContentionAnalysis(const FlowGraph& graph)
      : graph_(graph),
        byte_cost_(graph.capacities().size()),
        link_cost_(graph.link_weights()),
        depths_(graph.depths()) {
    for (LinkId link = 0; link < byte_cost_.size(); ++link) {
      byte_cost_[link] = static_cast<float>(1 / graph.capacities()[link].bytes_per_us());
    }
  }

  Contention run() && {
    add_up_links();
    price_flows();
    throw_if_stopped();
    price_lockstep();
    throw_if_stopped();
    list_users(choose_busy_links());
    return std::move(result_);
  }

 private:
  struct RouteCost {
    float alone = 0;
    float shared = 0;
    LinkId busiest = 0;
  };

  void add_up_links() {
    for (LinkId link = 0; link < link_cost_.size(); ++link) link_cost_[link] *= byte_cost_[link];
    routes_.resize(graph_.route_count());
    for (RouteId route = 0; route < graph_.route_count(); ++route) {
      RouteCost& cost = routes_[route];
      for (const LinkUse& use : graph_.route_links(route)) {
        cost.alone = std::max(cost.alone, use.weight * byte_cost_[use.link]);
        if (link_cost_[use.link] <= cost.shared) continue;
        cost.shared = link_cost_[use.link];
        cost.busiest = use.link;
      }
    }
  }

  void price_flows() {
    result_.flows.reserve(graph_.flow_count());
    for (const FlowGroup& group : graph_.groups()) {
      RouteCost worst;
      for (FlowId flow = group.first; flow < group.end; ++flow) {
        const Pace& pace = graph_.pace(flow);
        const RouteCost& route = routes_[graph_.route(flow)];
        const float alone = std::max(static_cast<float>(1 / pace.cap.bytes_per_us()),
                                     route.alone * static_cast<float>(group.copies));
        result_.flows.push_back({.alone = alone,
                                 .lockstep = alone,
                                 .shared = std::max(alone, route.shared),
                                 .latency = static_cast<float>(pace.latency.us()),
                                 .pace = graph_.route_pace_id(graph_.route(flow))});
        if (route.shared > worst.shared) worst = route;
      }
      result_.worst_link_cost.push_back(worst.shared);
      if (worst.shared > 0) worst_links_.push_back(worst.busiest);
    }
  }

  /// Counts, at each flow's busiest link, the flows of its depth.
  void price_lockstep() {
    struct Member {
      FlowId flow;
      float copies;
    };
    std::vector<std::vector<Member>> levels;
    for (const FlowGroup& group : graph_.groups()) {
      if (graph_.is_cycle(group)) continue;
      for (FlowId flow = group.first; flow < group.end; ++flow) {
        if (result_.flows[flow].shared == result_.flows[flow].alone) continue;
        if (depths_[flow] >= levels.size()) levels.resize(depths_[flow] + 1);
        levels[depths_[flow]].push_back({flow, static_cast<float>(group.copies)});
      }
    }
    struct Tally {
      std::uint32_t level = 0;
      float weight = 0;
    };
    std::vector<Tally> tallies(link_cost_.size());
    for (std::uint32_t level = 0; level < levels.size(); ++level) {
      for (const Member& member : levels[level]) {
        for (const LinkUse& use : graph_.links(member.flow)) {
          Tally& tally = tallies[use.link];
          tally = {level, (tally.level == level ? tally.weight : 0) + use.weight * member.copies};
        }
      }
      for (const Member& member : levels[level]) {
        float& cost = result_.flows[member.flow].lockstep;
        for (const LinkUse& use : graph_.links(member.flow)) {
          cost = std::max(cost, tallies[use.link].weight * byte_cost_[use.link]);
        }
      }
    }
  }

  /// Equally busy links are sampled evenly, by scrambling their order.
  [[nodiscard]] std::vector<LinkId> choose_busy_links() const {
    std::vector<std::pair<float, std::uint32_t>> ranked;
    constexpr std::uint32_t kScramble = 2654435761U;
    constexpr std::uint32_t kUnscramble = 244002641U;
    // A link with a background has users that cannot be followed.
    std::vector<bool> incomplete(link_cost_.size());
    for (const LinkUse& load : graph_.background()) incomplete[load.link] = true;
    for (LinkId link = 0; link < link_cost_.size(); ++link) {
      if (link_cost_[link] > 0 && !incomplete[link]) ranked.emplace_back(-link_cost_[link], link * kScramble);
    }
    const auto kept = ranked.begin() + static_cast<std::ptrdiff_t>(std::min(kSampledLinks, ranked.size()));
    std::partial_sort(ranked.begin(), kept, ranked.end());
    std::vector<LinkId> links = worst_links_;
    std::for_each(ranked.begin(), kept,
                  [&](const auto& entry) { links.push_back(entry.second * kUnscramble); });
    std::sort(links.begin(), links.end());
    links.erase(std::unique(links.begin(), links.end()), links.end());
    return links;
  }

  void list_users(const std::vector<LinkId>& links) {
    std::vector<bool> chosen(link_cost_.size());
    for (const LinkId link : links) chosen[link] = true;
    std::vector<bool> crosses(graph_.route_count());
    for (RouteId route = 0; route < graph_.route_count(); ++route) {
      const auto uses = graph_.route_links(route);
      crosses[route] =
          std::any_of(uses.begin(), uses.end(), [&](const LinkUse& use) { return chosen[use.link]; });
    }
    std::map<LinkId, std::map<std::pair<int, std::uint32_t>, BusyLink::User>> users;
    for (int g = 0; g < std::ssize(graph_.groups()); ++g) {
      const FlowGroup& group = graph_.groups()[g];
      for (FlowId flow = group.first; flow < group.end; ++flow) {
        if (!crosses[graph_.route(flow)]) continue;
        for (const LinkUse& use : graph_.links(flow)) {
          if (!chosen[use.link]) continue;
          BusyLink::User& user = users[use.link][{g, depths_[flow]}];
          user.group = g;
          user.weight += double{use.weight} * group.copies;
          user.flows.push_back(flow);
        }
      }
    }
    for (auto& [link, merged] : users) {
      BusyLink& busy = result_.busy_links.emplace_back();
      busy.capacity = graph_.capacities()[link];
      busy.cost = link_cost_[link];
      for (auto& entry : merged) busy.users.push_back(std::move(entry.second));
    }
  }

  const FlowGraph& graph_;
  std::vector<float> byte_cost_;
  std::vector<float> link_cost_;
  std::vector<std::uint32_t> depths_;
  std::vector<RouteCost> routes_;
  std::vector<LinkId> worst_links_;
  Contention result_;
};

}  // namespace

Contention analyse_contention(const FlowGraph& graph) { return ContentionAnalysis(graph).run(); }

}  // namespace collsim::detail::sim
