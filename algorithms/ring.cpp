// Every rank sends to the next, and forwards at each hop the chunk that it received at the last.
#include "algorithms/open_ring.hpp"
#include "algorithms/registry.hpp"
#include "algorithms/ring_schedule.hpp"

namespace collsim::detail {
namespace {

/// A Simple chunk fills this many buffer steps, and travels as two slices.
constexpr int kStepsPerChunk = 4;

class Ring : public RingSchedule {
 public:
  using RingSchedule::RingSchedule;

  [[nodiscard]] Joining joining() const override { return Joining::Peers; }

  void add_streams(int /*round*/, int channel, Streams& streams) const override {
    const std::vector<RingPlace> ring = places(channel);
    const auto n = static_cast<int>(ring.size());
    const int window = kBufferSteps / (shape().protocol == Protocol::Simple ? kStepsPerChunk / slices() : 1);
    for (int position = 0; position < n; ++position) {
      const int before = (position + n - 1) % n;
      const auto [sender, rank, next] = ring[position];
      Stream stream = mean_hop(gathers() && is_direct(channel, sender, rank));
      stream.slots = window;
      stream.awaits_offer = true;
      stream.index = position;
      const StreamWait previous{static_cast<StreamId>(before), slices(), window};
      streams.add(stream, rank, next, {&previous, 1});
    }
  }

  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return {.span = span_of(size),
            .channels = shape().channels,
            .chunk = chunk,
            .parts = all_reduce() ? plan().size() : 1,
            .hops = hops(),
            .slices = slices(),
            .closes = true};
  }

  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const int n = plan().size();
    const int hop = chunking.hop(at.step);
    const auto behind = [&](int places) { return (streams[at.stream].index + 2 * n - places) % n; };
    if (all_reduce()) {
      return {{{chunking.range(at.channel, at.step, behind(hop + 1))}},
              hop < n,
              hop < n - 1 ? StepContent::Result::Partial : StepContent::Result::Final};
    }
    const Rank owner = streams.from(behind(gathers() ? hop : hop + 1)).front();
    StepContent step{{{chunking.range(at.channel, at.step).shifted(chunking.span * owner)}}, true};
    if (gathers()) step.result = StepContent::Result::Final;
    if (!gathers() && hop == n - 2) step.result = StepContent::Result::FinalWithOwn;
    return step;
  }

 private:
  [[nodiscard]] bool all_reduce() const { return shape().collective == Collective::AllReduce; }
  [[nodiscard]] int hops() const { return (plan().size() - 1) * (all_reduce() ? 2 : 1); }
  [[nodiscard]] bool gathers() const { return shape().collective != Collective::ReduceScatter; }
  [[nodiscard]] int slices() const {
    return shape().protocol == Protocol::Simple && !shape().whole_chunks ? 2 : 1;
  }

  /// The hops of a loop differ, and each gets their mean. `in_place`: finished chunks arrive in the user's
  /// buffer.
  [[nodiscard]] Stream mean_hop(bool in_place) const {
    const int forwarded = plan().size() - 2;
    const Copy reducing = kInput + kSend + (kInput + kReceive + kSend) * forwarded;
    const Copy arrival = in_place ? kInput : kReceive + kOutput;
    const Copy gathering = kInput + kOutput + kSend + (arrival + kSend) * forwarded;
    Copy loop = gathers() ? gathering : reducing;
    if (all_reduce()) loop = reducing + kReceive + gathering;
    Copy closing = gathers() ? kReceive + kOutput : kInput + kReceive + kOutput;
    // Where peers read, the loop's extra copy is its first, into the sender's own buffer, and stays.
    if (in_place && !shape().peers_read) closing = {};
    return {.threads = shape().threads, .copy = loop * (1.0 / hops()), .closing = closing, .hops = hops()};
  }
};

}  // namespace

template <>
SchedulePointer schedule_of<Algorithm::Ring>(const Plan& plan, const Shape& shape) {
  const bool rooted = shape.collective == Collective::Broadcast || shape.collective == Collective::Reduce;
  return rooted ? make_open_ring(plan, shape) : std::make_unique<Ring>(plan, shape);
}

}  // namespace collsim::detail
