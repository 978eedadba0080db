// all_reduce through heads. Each head of a node reduces its part of every loop, combines it with the same
// head of the other nodes, and hands the result back to its node.
//
//                   inside a node        between nodes
//   NVLS            in the NVSwitch      SHARP
//   NVLSTree        in the NVSwitch      a double binary tree per head
//   CollNetDirect   peer to peer         SHARP
#include "algorithms/forest.hpp"
#include "algorithms/head_warps.hpp"
#include "algorithms/rail_collective.hpp"
#include "algorithms/registry.hpp"
#include "planner/wiring.hpp"

namespace collsim::detail {
namespace {

class HeadAllReduce : public Schedule {
 public:
  HeadAllReduce(const Plan& plan, const Shape& shape) : Schedule(plan, shape) {
    for (int domain = 0; domain < domains(); ++domain) heads_.push_back(heads(plan, shape.algorithm, domain));
  }

  [[nodiscard]] int calling_threads() const override {
    const HeadWarps warps = warps_of(0, {}, domains() > 1);
    return std::max(warps.scatter.threads, warps.reduce.threads);
  }

  [[nodiscard]] Joining joining() const override {
    return traits_of(shape().algorithm).sharp == SharpUse::Never ? Joining::Trees : Joining::Switches;
  }
  [[nodiscard]] int tree_of(int channel) const override {
    return joining() == Joining::Trees ? channel % 2 : 0;
  }

  void add_edges(int channel, int domain, std::vector<DomainEdge>& edges) const override {
    const int parent = nvls_tree_parent(plan(), channel, domain);
    for (int head = 0; head < head_count() && parent >= 0; ++head) {
      const Rank below = heads_[domain][head];
      const Rank above = heads_[parent][head];
      edges.insert(edges.end(), {{below, above}, {above, below}});
    }
  }

  void add_streams(int /*round*/, int channel, Streams& streams) const override {
    // Per domain and head, what the next stage waits for.
    std::vector<StreamId> latest(heads_.size() * head_count());
    if (joining() == Joining::Trees) {
      add_trees(channel, streams, latest);
      return;
    }
    const std::vector<int> kept = domains_on(channel);
    const HeadWarps warps = warps_of(0, {}, domains() > 1);
    for (const int domain : kept) add_reductions(domain, {}, warps, streams, latest);
    if (domains() > 1) add_sharp(kept, streams, latest);
    for (const int domain : kept) add_returns(domain, warps, streams, latest);
  }

  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return {size, shape().channels, chunk, head_count()};
  }

  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const Stream& stream = streams[at.stream];
    if (stream.stage == OnePart) return {{{chunking.range(at.channel, at.step, stream.index)}}};
    if (stream.stage == FanOut)
      return {{{chunking.range(at.channel, at.step, stream.index)}}, false, StepContent::Result::Final};
    StepContent step{{},
                     stream.stage == Scatter,
                     stream.stage == Scatter ? StepContent::Result::Partial : StepContent::Result::Final};
    for (int head = 0; head < head_count(); ++head) {
      for (const Rank rank : streams.from(at.stream)) {
        step.pieces.push_back({chunking.range(at.channel, at.step, head), rank,
                               stream.medium == Medium::Local ? rank : streams.to(at.stream)[head]});
      }
    }
    return step;
  }

 private:
  enum Stage { Scatter, OnePart, FanOut, Gather };

  [[nodiscard]] int domains() const { return static_cast<int>(plan().domains.size()); }
  [[nodiscard]] int head_count() const { return static_cast<int>(heads_.front().size()); }
  [[nodiscard]] bool in_switch() const { return traits_of(shape().algorithm).nvswitch; }
  [[nodiscard]] std::size_t slot(int domain, int head) const {
    return static_cast<std::size_t>(domain) * head_count() + head;
  }
  static Stream staged(Stream stream, Stage stage, int head = 0) {
    stream.stage = stage;
    stream.index = head;
    return stream;
  }
  [[nodiscard]] HeadWarps warps_of(int domain, std::span<const int> children, bool leaves_node) const {
    return divide_block(shape(), {static_cast<int>(plan().domains[domain].ranks.size()), head_count(),
                                  leaves_node, static_cast<int>(children.size())});
  }

  /// Each head sums its node's part with what the heads of `children` sent it.
  void add_reductions(int domain, std::span<const int> children, const HeadWarps& warps, Streams& streams,
                      std::vector<StreamId>& latest) const {
    const Ranks ranks = plan().domains[domain].ranks;
    const StreamId scatter =
        streams.add(staged(warps.scatter, Scatter), ranks, in_switch() ? ranks : heads_[domain]);
    std::vector<StreamWait> waits;
    for (int head = 0; head < head_count(); ++head) {
      const Ranks own{&heads_[domain][head], 1};
      waits.assign(1, {scatter});
      for (const int child : children) waits.push_back({latest[slot(child, head)]});
      latest[slot(domain, head)] =
          streams.add(staged(warps.reduce, OnePart, head), in_switch() ? ranks : own, own, waits);
    }
  }

  void add_sharp(const std::vector<int>& kept, Streams& streams, std::vector<StreamId>& latest) const {
    for (int head = 0; head < head_count(); ++head) {
      std::vector<Rank> rail;
      std::vector<StreamWait> waits;
      for (const int domain : kept) {
        rail.push_back(heads_[domain][head]);
        waits.push_back({latest[slot(domain, head)]});
      }
      const StreamId sharp =
          streams.add({.medium = Medium::Sharp, .stage = OnePart, .index = head}, rail, rail, waits);
      for (const int domain : kept) latest[slot(domain, head)] = sharp;
    }
  }

  void add_returns(int domain, const HeadWarps& warps, Streams& streams,
                   std::vector<StreamId>& latest) const {
    const Ranks ranks = plan().domains[domain].ranks;
    std::vector<StreamWait> returns;
    returns.reserve(head_count());
    for (int head = 0; head < head_count(); ++head) {
      returns.push_back(
          {streams.add(staged(warps.broadcast, in_switch() ? OnePart : FanOut, head),
                       Ranks{&heads_[domain][head], 1}, ranks, after(latest[slot(domain, head)]))});
    }
    if (in_switch()) streams.add(staged(warps.gather, Gather), ranks, ranks, returns);
  }

  void add_trees(int channel, Streams& streams, std::vector<StreamId>& latest) const {
    const std::vector<int> kept = domains_on(channel);
    std::vector<int> parents(domains(), -1);
    for (const int domain : kept) parents[domain] = nvls_tree_parent(plan(), channel, domain);
    const Forest tree(std::move(parents));
    std::vector<int> top_down = tree.top_down();
    // What is left out has become a root without children.
    std::erase_if(top_down, [&](int domain) {
      return domains() > 1 && tree.parent(domain) < 0 && tree.children(domain).empty();
    });
    const auto warps = [&](int domain) {
      return warps_of(domain, tree.children(domain), tree.parent(domain) >= 0);
    };
    const auto send = [&](int from, int to, int head) {
      return streams.add({.stage = OnePart, .index = head}, heads_[from][head], heads_[to][head],
                         after(latest[slot(from, head)]));
    };
    for (const int domain : std::vector(top_down.rbegin(), top_down.rend())) {
      add_reductions(domain, tree.children(domain), warps(domain), streams, latest);
      if (tree.parent(domain) < 0) continue;
      for (int head = 0; head < head_count(); ++head)
        latest[slot(domain, head)] = send(domain, tree.parent(domain), head);
    }
    for (const int domain : top_down) {
      add_returns(domain, warps(domain), streams, latest);
      for (const int child : tree.children(domain)) {
        for (int head = 0; head < head_count(); ++head) latest[slot(child, head)] = send(domain, child, head);
      }
    }
  }

  std::vector<std::vector<Rank>> heads_;
};

SchedulePointer through_heads(const Plan& plan, const Shape& shape) {
  if (shape.collective != Collective::AllReduce) return make_rail_collective(plan, shape);
  return std::make_unique<HeadAllReduce>(plan, shape);
}

}  // namespace

template <>
SchedulePointer schedule_of<Algorithm::NVLS>(const Plan& plan, const Shape& shape) {
  return through_heads(plan, shape);
}

template <>
SchedulePointer schedule_of<Algorithm::NVLSTree>(const Plan& plan, const Shape& shape) {
  return through_heads(plan, shape);
}

template <>
SchedulePointer schedule_of<Algorithm::CollNetDirect>(const Plan& plan, const Shape& shape) {
  return through_heads(plan, shape);
}

}  // namespace collsim::detail
