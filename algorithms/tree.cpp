// Reduce up, then broadcast down. Tree has one root; in CollNetChain each node has one, and SHARP joins them.
#include <algorithm>

#include "algorithms/forest.hpp"
#include "algorithms/registry.hpp"
#include "planner/wiring.hpp"

namespace collsim::detail {
namespace {

class Tree : public Schedule {
 public:
  using Schedule::Schedule;

  [[nodiscard]] int calling_threads() const override {
    return std::min(Schedule::calling_threads(), reducing_threads());
  }

  [[nodiscard]] Joining joining() const override { return uses_sharp() ? Joining::Switches : Joining::Trees; }
  [[nodiscard]] int tree_of(int channel) const override {
    return uses_sharp() ? 0 : tree_index(plan(), channel);
  }

  void add_edges(int channel, int domain, std::vector<DomainEdge>& edges) const override {
    const auto [child, parent] = tree_edge(plan(), channel, domain);
    if (parent != kNoRank) edges.insert(edges.end(), {{child, parent}, {parent, child}});
  }

  void add_streams(int /*round*/, int channel, Streams& streams) const override {
    const RankForest tree = forest_of(channel);
    const Forest& forest = tree.forest;
    std::vector<StreamId> ups(tree.ranks.size());
    std::vector<StreamWait> waits;
    const auto wait_for_children = [&](int member) {
      waits.clear();
      for (const int child : forest.children(member)) waits.push_back({ups[child]});
    };
    for (auto member = forest.top_down().rbegin(); member != forest.top_down().rend(); ++member) {
      wait_for_children(*member);
      const int parent = forest.parent(*member);
      if (parent < 0 && !uses_sharp()) continue;
      const Stream up{.medium = parent < 0 ? Medium::Local : Medium::Connections,
                      .threads = reducing_threads(),
                      .copy = upward(forest, *member),
                      .beside = downward(tree, channel, *member),
                      .stage = Up};
      ups[*member] = streams.add(up, tree.ranks[*member], tree.ranks[parent < 0 ? *member : parent], waits);
    }

    std::vector<StreamId> downs(tree.ranks.size());
    if (uses_sharp()) {
      waits.clear();
      std::vector<Rank> roots;
      for (const int root : forest.roots()) {
        waits.push_back({ups[root]});
        roots.push_back(tree.ranks[root]);
      }
      const StreamId sharp = streams.add({.medium = Medium::Sharp, .stage = Down}, roots, roots, waits);
      for (const int root : forest.roots()) downs[root] = sharp;
    }
    for (const int member : forest.top_down()) {
      const Rank rank = tree.ranks[member];
      const bool turns = forest.parent(member) < 0 && !uses_sharp();
      waits.assign(1, {downs[member]});
      if (turns) wait_for_children(member);
      Stream down = turns ? at_root(forest, member)
                          : Stream{.threads = shape().threads - reducing_threads(),
                                   .copy = downward(tree, channel, member),
                                   .beside = upward(forest, member),
                                   .stage = Down};
      // One copy serves all children, and has a stream to each.
      down.blocks = 1 / std::max(1.0, children(forest, member));
      for (const int child : forest.children(member))
        downs[child] = streams.add(down, rank, tree.ranks[child], waits);
      down.medium = Medium::Local;
      if (forest.children(member).empty()) streams.add(down, rank, rank, waits);
    }
  }

  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return {size, shape().channels, chunk};
  }

  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const int stage = streams[at.stream].stage;
    return {{{chunking.range(at.channel, at.step)}},
            stage != Down,
            stage == Up ? StepContent::Result::Partial : StepContent::Result::Final};
  }

 private:
  enum Stage { Up, Turn, Down };
  struct RankForest {
    /// By member.
    std::vector<Rank> ranks;
    Forest forest;
  };

  [[nodiscard]] bool uses_sharp() const { return traits_of(shape().algorithm).sharp != SharpUse::Never; }

  /// NCCL splits a block between the way up and the way down.
  [[nodiscard]] int reducing_threads() const {
    if (shape().protocol == Protocol::Simple) return shape().threads / 2 + 2 * kWarp;
    return shape().threads * 7 / 10 / kWarp * kWarp;
  }
  static double children(const Forest& forest, int member) {
    return static_cast<double>(forest.children(member).size());
  }
  static Copy upward(const Forest& forest, int member) {
    return kInput + kReceive * children(forest, member) + kSend;
  }
  [[nodiscard]] Copy downward(const RankForest& tree, int channel, int member) const {
    const Copy sends = kSend * children(tree.forest, member);
    const int parent = tree.forest.parent(member);
    if (parent < 0 || !is_direct(channel, tree.ranks[parent], tree.ranks[member]))
      return kReceive + kOutput + sends;
    return tree.forest.children(member).empty() ? Copy() : kInput + sends;
  }
  /// The root's whole block sums, stores and sends in one step.
  [[nodiscard]] Stream at_root(const Forest& forest, int root) const {
    return {.threads = shape().threads,
            .copy = kInput + kOutput + (kReceive + kSend) * children(forest, root),
            .stage = Turn};
  }

  [[nodiscard]] RankForest forest_of(int channel) const {
    const std::vector<int> domains = domains_on(channel);
    std::vector<Rank> ranks;
    std::vector<int> parents;
    std::vector<int> firsts;
    for (const int domain : domains) {
      firsts.push_back(static_cast<int>(ranks.size()));
      for (const Rank rank : (uses_sharp() ? collnet_chain : tree_chain)(plan(), channel, domain)) {
        parents.push_back(static_cast<int>(ranks.size()) - 1);
        ranks.push_back(rank);
      }
      parents[firsts.back()] = -1;
    }
    for (std::size_t index = 0; index < domains.size() && !uses_sharp(); ++index) {
      const Rank above = tree_edge(plan(), channel, domains[index]).parent;
      if (above == kNoRank) continue;
      const int first =
          firsts[std::ranges::lower_bound(domains, plan().domain_of_rank[above]) - domains.begin()];
      parents[firsts[index]] =
          static_cast<int>(std::find(ranks.begin() + first, ranks.end(), above) - ranks.begin());
    }
    return {std::move(ranks), Forest(std::move(parents))};
  }
};

}  // namespace

template <>
SchedulePointer schedule_of<Algorithm::Tree>(const Plan& plan, const Shape& shape) {
  return std::make_unique<Tree>(plan, shape);
}

template <>
SchedulePointer schedule_of<Algorithm::CollNetChain>(const Plan& plan, const Shape& shape) {
  return std::make_unique<Tree>(plan, shape);
}

}  // namespace collsim::detail
