// Colour refinement. Flows, links and groups start with a hash of what they are, and take in their
// neighbours' until no class splits any more.
#include "sim/shortcuts/folding.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "core/hash.hpp"
#include "core/parallel.hpp"

namespace collsim::detail::sim {
namespace {

using Colour = std::uint64_t;

constexpr std::uint32_t kUnassigned = std::numeric_limits<std::uint32_t>::max();
/// What has not settled by then has little symmetry left.
constexpr int kMostRefinements = 16;

Colour mix(Colour colour, std::uint64_t value) { return hash_with(hash_with(colour, 0), value); }
Colour mix_number(Colour colour, double value) { return mix(colour, std::bit_cast<std::uint64_t>(value)); }

/// Classes are numbered in the order of their first members.
struct Classes {
  std::vector<std::uint32_t> class_of;
  std::vector<std::uint32_t> firsts;

  explicit Classes(const std::vector<Colour>& colours) : class_of(colours.size()) {
    std::vector<std::uint32_t> slots(std::bit_ceil(2 * colours.size() + 1), kUnassigned);
    for (std::uint32_t member = 0; member < colours.size(); ++member) {
      std::size_t slot = colours[member] & (slots.size() - 1);
      while (slots[slot] != kUnassigned && colours[firsts[slots[slot]]] != colours[member])
        slot = (slot + 1) & (slots.size() - 1);
      if (slots[slot] == kUnassigned) {
        slots[slot] = static_cast<std::uint32_t>(firsts.size());
        firsts.push_back(member);
      }
      class_of[member] = slots[slot];
    }
  }
};

class Folder {
 public:
  Folder(const FlowGraph& graph, std::span<const int> kinds)
      : graph_(graph),
        limits_(graph.flow_count()),
        flows_(graph.flow_count()),
        groups_(kinds.begin(), kinds.end()) {
    keep_links_that_can_bind();
    // A group that another follows must stay by itself, and tells its followers from all other groups.
    for (GroupId g = 0; g < std::ssize(groups_); ++g) {
      const GroupId before = graph.groups()[g].follows;
      if (before == kNone) continue;
      groups_[before] = mix(groups_[before], before);
      groups_[g] = mix(groups_[g], groups_[before]);
    }
    for (FlowId flow = 0; flow < flows_.size(); ++flow)
      flows_[flow] = mix_number(graph.route_pace_id(graph.route(flow)), limits_[flow]);
  }

  Folding run() && {
    std::size_t count = 0;
    for (int round = 0; round < kMostRefinements; ++round) {
      throw_if_stopped();
      refine_by_links();
      for (std::size_t g = 0; g < groups_.size(); ++g) refine_group(g);
      const Classes classes(flows_);
      if (std::exchange(count, classes.firsts.size()) == classes.firsts.size()) return build(classes);
      if (count == flows_.size()) break;
    }
    for (std::vector<Colour>* colours : {&flows_, &links_, &groups_})
      std::iota(colours->begin(), colours->end(), 0);
    return build(Classes(flows_));
  }

 private:
  void keep_links_that_can_bind() {
    const std::vector<Bandwidth>& capacities = graph_.capacities();
    std::vector<double> demands(capacities.size());
    for (const FlowGroup& group : graph_.groups()) {
      for (FlowId flow = group.first; flow < group.end; ++flow) {
        const double limit = limits_[flow] = graph_.lone_rate(flow, group.copies).bytes_per_us();
        for (const LinkUse& use : graph_.links(flow)) demands[use.link] += limit * use.weight * group.copies;
      }
    }
    std::vector<std::uint32_t> kept(capacities.size(), kUnassigned);
    for (const FlowGroup& group : graph_.groups()) {
      for (FlowId flow = group.first; flow < group.end; ++flow) {
        for (const LinkUse& use : graph_.links(flow)) {
          if (use.weight == 0 || !overfills(demands[use.link], capacities[use.link].bytes_per_us())) continue;
          if (kept[use.link] == kUnassigned) {
            kept[use.link] = static_cast<std::uint32_t>(capacities_.size());
            capacities_.push_back(capacities[use.link]);
            links_.push_back(mix_number(0, capacities[use.link].bytes_per_us()));
          }
          uses_.push_back({kept[use.link], use.weight * static_cast<float>(group.copies)});
        }
        use_starts_.push_back(uses_.size());
      }
    }
  }

  [[nodiscard]] std::span<const LinkUse> uses(FlowId flow) const {
    return {uses_.data() + use_starts_[flow], uses_.data() + use_starts_[flow + 1]};
  }

  /// Sums stand for sets, since they ignore the order.
  void refine_by_links() {
    for (FlowId flow = 0; flow < flows_.size(); ++flow) {
      for (const LinkUse& use : uses(flow)) links_[use.link] += mix_number(flows_[flow], use.weight);
    }
    for (FlowId flow = 0; flow < flows_.size(); ++flow) {
      Colour crossed = 0;
      for (const LinkUse& use : uses(flow)) crossed += mix_number(links_[use.link], use.weight);
      flows_[flow] = mix(flows_[flow], crossed);
    }
  }

  void refine_group(std::size_t g) {
    const FlowGroup& group = graph_.groups()[g];
    const std::span<Colour> colours(flows_.data() + group.first, group.end - group.first);
    for (FlowId flow = group.first; flow < group.end; ++flow) {
      Colour producers = 0;
      for (const Wait& wait : graph_.waits(flow))
        producers += mix(graph_.is_cycle(group) ? 0 : flows_[wait.producer], pack(wait.lag, wait.window));
      flows_[flow] = mix(flows_[flow], producers);
    }
    graph_.is_cycle(group) ? refine_around(colours) : refine_by_consumers(group);
    groups_[g] = mix(groups_[g], std::accumulate(colours.begin(), colours.end(), Colour{0}));
    for (Colour& colour : colours) colour = mix(colour, groups_[g]);
  }

  /// With the reach doubled each time, a flow soon knows the whole cycle as seen from its place.
  void refine_around(std::span<Colour> colours) {
    for (std::size_t reach = 1; reach < colours.size(); reach *= 2) {
      scratch_.resize(colours.size());
      std::ranges::rotate_copy(colours, colours.begin() + static_cast<std::ptrdiff_t>(reach),
                               scratch_.begin());
      std::ranges::transform(colours, scratch_, colours.begin(), mix);
    }
  }

  void refine_by_consumers(const FlowGroup& group) {
    scratch_.assign(group.end - group.first, 0);
    for (FlowId flow = group.end; flow-- > group.first;) {
      flows_[flow] = mix(flows_[flow], scratch_[flow - group.first]);
      for (const Wait& wait : graph_.waits(flow))
        scratch_[wait.producer - group.first] += mix(flows_[flow], wait.window);
    }
  }

  /// By class of flows, what its members together put on one link of each class.
  [[nodiscard]] std::vector<std::vector<LinkUse>> routes_of(const Classes& flows,
                                                            const Classes& links) const {
    std::vector<std::vector<LinkUse>> routes(flows.firsts.size());
    for (FlowId flow = 0; flow < flows_.size(); ++flow) {
      for (const LinkUse& use : uses(flow)) {
        const std::uint32_t link = links.class_of[use.link];
        if (links.firsts[link] == use.link) routes[flows.class_of[flow]].push_back({link, use.weight});
      }
    }
    LinkMerger merger;
    for (std::vector<LinkUse>& route : routes) merger.merge_repeats(route);
    return routes;
  }

  [[nodiscard]] std::vector<Wait> waits_of(FlowId flow, const Classes& flows) const {
    std::vector<Wait> waits(graph_.waits(flow).begin(), graph_.waits(flow).end());
    for (Wait& wait : waits) wait.producer = flows.class_of[wait.producer];
    std::ranges::sort(waits, {},
                      [](const Wait& wait) { return std::tuple(wait.producer, wait.lag, wait.window); });
    waits.erase(std::unique(waits.begin(), waits.end()), waits.end());
    return waits;
  }

  [[nodiscard]] Folding build(const Classes& flows) const {
    const Classes links(links_);
    const Classes groups(groups_);
    std::vector<std::vector<LinkUse>> routes = routes_of(flows, links);
    Folding folding{{}, {groups.class_of.begin(), groups.class_of.end()}};
    FlowGraph& folded = folding.graph;
    for (const std::uint32_t link : links.firsts) folded.add_link(capacities_[link]);
    for (std::size_t index = 0; index < routes.size(); ++index) {
      // A private link keeps the limit that a dropped one may have set.
      const FlowId flow = flows.firsts[index];
      if (limits_[flow] >= graph_.pace(flow).cap.bytes_per_us()) continue;
      routes[index].push_back({folded.add_link(Bandwidth::from_gbytes(limits_[flow] / 1e3))});
    }
    for (const Pace& pace : graph_.paces()) folded.add_pace(pace);
    for (const std::uint32_t g : groups.firsts) {
      for (FlowId flow = graph_.groups()[g].first; flow < graph_.groups()[g].end; ++flow) {
        const std::uint32_t index = flows.class_of[flow];
        if (flows.firsts[index] != flow) continue;
        folded.add_flow(folded.add_route(routes[index], graph_.route_pace_id(graph_.route(flow))),
                        waits_of(flow, flows));
      }
      const GroupId before = graph_.groups()[g].follows;
      folded.close_group(before == kNone ? kNone : folding.group_of[before]);
    }
    return folding;
  }

  const FlowGraph& graph_;
  /// By flow, its rate with every link to itself.
  std::vector<double> limits_;
  /// Of the links that can bind, numbered anew.
  std::vector<Bandwidth> capacities_;
  std::vector<LinkUse> uses_;
  std::vector<std::size_t> use_starts_{0};
  std::vector<Colour> flows_;
  std::vector<Colour> links_;
  std::vector<Colour> groups_;
  std::vector<Colour> scratch_;
};

}  // namespace

GraphWork Folding::folded(const GraphWork& works) const {
  GraphWork kept;
  for (std::size_t g = 0; g < works.size(); ++g) {
    if (group_of[g] == std::ssize(kept)) kept.push_back(works[g]);
  }
  return kept;
}

std::vector<int> kinds_of_work(const GraphWork& works) {
  std::vector<int> kinds(works.size());
  std::map<GroupWork, int> first_with;
  for (int g = 0; g < std::ssize(works); ++g) {
    kinds[g] =
        g > 0 && works[g] == works[g - 1] ? kinds[g - 1] : first_with.try_emplace(works[g], g).first->second;
  }
  return kinds;
}

Folding fold(const FlowGraph& graph, std::span<const int> kinds) { return Folder(graph, kinds).run(); }

}  // namespace collsim::detail::sim
