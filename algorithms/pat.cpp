// Parallel aggregated trees: every rank's part travels a binomial tree, and what crosses the same distance
// travels together. all_gather goes from the longest distance to the shortest, so that the most data goes the
// least far; reduce_scatter is its mirror image.
#include <algorithm>
#include <bit>

#include "algorithms/registry.hpp"

namespace collsim::detail {
namespace {

/// What arrives moves on into the user's buffer or the next send buffer, and waits there for later distances.
constexpr int kWindow = 2 * kBufferSteps;
constexpr int kWorkers = 16 * kWarp;

class Pat : public Schedule {
 public:
  using Schedule::Schedule;

  [[nodiscard]] double flows_per_rank() const override { return 2 * levels(); }
  [[nodiscard]] Joining joining() const override { return Joining::Peers; }

  void add_edges(int /*channel*/, int domain, std::vector<DomainEdge>& edges) const override {
    for (const Rank rank : plan().domains[domain].ranks) {
      for (int distance = 1; distance < plan().size(); distance *= 2)
        edges.push_back({rank, along(rank, distance), parts_over(distance)});
    }
  }

  void add_streams(int /*round*/, int channel, Streams& streams) const override {
    const int n = plan().size();
    const std::vector<Rank> ranks = ranks_on(channel);
    std::vector<std::vector<StreamWait>> arrivals(ranks.size());
    for (int level = 0; level < levels(); ++level) {
      const int distance = 1 << (gathers() ? levels() - 1 - level : level);
      const int parts = parts_over(distance);
      const Stream stream{.threads = kWorkers,
                          .copy = passing(),
                          .work = 1.0 * parts,
                          .beside = passing() * (n - 1 - parts) + placing(),
                          .slices = parts,
                          .awaits_offer = distance == 1 && level == 0,
                          .index = distance};
      const StreamId first = streams.size();
      for (std::size_t i = 0; i < ranks.size(); ++i)
        streams.add(stream, ranks[i], along(ranks[i], distance), arrivals[i]);
      for (std::size_t i = 0; i < ranks.size(); ++i) {
        // Where the sender has no streams, the rank's own send stands for it: all ranks do the same.
        const Rank sender = along(ranks[i], -distance);
        const auto found = std::ranges::lower_bound(ranks, sender);
        const std::size_t place = found != ranks.end() && *found == sender ? found - ranks.begin() : i;
        arrivals[i].push_back({first + static_cast<StreamId>(place), 0, kWindow});
      }
    }
    const Stream finish{
        .medium = Medium::Local, .threads = kWorkers, .copy = placing(), .beside = passing() * (n - 1)};
    for (std::size_t i = 0; i < ranks.size(); ++i) streams.add(finish, ranks[i], ranks[i], arrivals[i]);
  }

  /// A block takes one chunk of every part through all the levels before it begins the next. The parts that
  /// travel together share one step.
  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return {.span = span_of(size),
            .channels = shape().channels,
            .chunk = std::max(chunk / (plan().size() / 2), Bytes(1)),
            .pass = chunk};
  }

  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const Rank rank = streams.from(at.stream).front();
    const auto part_of = [&](Rank owner) {
      return chunking.range(at.channel, at.step).shifted(chunking.span * owner);
    };
    if (streams[at.stream].medium == Medium::Local)
      return {{{part_of(rank)}}, true, StepContent::Result::Final};
    const int distance = streams[at.stream].index;
    StepContent step{{}, true, gathers() ? StepContent::Result::Final : StepContent::Result::Partial};
    for (int offset = 0; offset + distance < plan().size(); offset += 2 * distance) {
      step.pieces.push_back({part_of(along(rank, gathers() ? -offset : offset + distance))});
    }
    return step;
  }

 private:
  [[nodiscard]] bool gathers() const { return shape().collective == Collective::AllGather; }
  [[nodiscard]] int levels() const {
    return static_cast<int>(std::bit_width(static_cast<unsigned>(plan().size() - 1)));
  }
  [[nodiscard]] int parts_over(int distance) const {
    return static_cast<int>(divide_up(plan().size() - distance, 2L * distance));
  }
  /// Each part that is sent is first copied into the send buffer.
  static constexpr Copy passing() { return kInput + kSend; }
  /// All parts that arrive are copied into place, or added to a sum in the user's or a send buffer.
  [[nodiscard]] Copy placing() const {
    return (gathers() ? kReceive + kOutput : kInput + kReceive + kOutput) * (plan().size() - 1);
  }
  /// The rank `distance` further in the direction that data travels.
  [[nodiscard]] Rank along(Rank rank, int distance) const {
    return (rank + plan().size() + (gathers() ? distance : -distance)) % plan().size();
  }
};

}  // namespace

template <>
SchedulePointer schedule_of<Algorithm::PAT>(const Plan& plan, const Shape& shape) {
  return std::make_unique<Pat>(plan, shape);
}

}  // namespace collsim::detail
