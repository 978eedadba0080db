// broadcast and reduce: the ring, cut open at the root.
#include "algorithms/open_ring.hpp"

#include <algorithm>

#include "algorithms/ring_schedule.hpp"

namespace collsim::detail {
namespace {

class OpenRing : public RingSchedule {
 public:
  using RingSchedule::RingSchedule;

  [[nodiscard]] Joining joining() const override { return Joining::Chain; }

  void add_streams(int /*round*/, int channel, Streams& streams) const override {
    std::vector<RingPlace> order = places(channel);
    const auto root = std::ranges::find(order, shape().root, &RingPlace::rank);
    std::rotate(order.begin(), reduces() ? root + 1 : root, order.end());
    const auto direct_to = [&](std::size_t i) {
      return !reduces() && is_direct(channel, order[i].previous, order[i].rank);
    };
    const auto direct_from = [&](std::size_t i) {
      return !reduces() && is_direct(channel, order[i].rank, order[i].next);
    };
    const auto arrival = [&](std::size_t i) {
      return direct_to(i) ? kInput : kReceive + (reduces() ? kInput : kOutput);
    };
    Stream stream{.threads = shape().threads,
                  .copy = kInput + kSend + (reduces() ? Copy() : kOutput),
                  .rendezvous = direct_from(0),
                  .awaits_offer = true};
    StreamId last = streams.add(stream, order[0].rank, order[0].next);
    for (std::size_t i = 1; i + 1 < order.size(); ++i) {
      stream.copy = arrival(i) + kSend;
      stream.rendezvous = direct_from(i);
      last = streams.add(stream, order[i].rank, order[i].next, after(last));
    }
    const Copy into_place = kReceive + kOutput + (reduces() ? kInput : Copy());
    streams.add({.medium = Medium::Local,
                 .threads = shape().threads,
                 .copy = direct_to(order.size() - 1) ? Copy() : into_place},
                order.back().rank, order.back().rank, after(last));
  }

  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return {size, shape().channels, chunk};
  }

  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const bool complete = !reduces() || streams[at.stream].medium == Medium::Local;
    return {{{chunking.range(at.channel, at.step)}},
            true,
            complete ? StepContent::Result::Final : StepContent::Result::Partial};
  }

 private:
  [[nodiscard]] bool reduces() const { return shape().collective == Collective::Reduce; }
};

}  // namespace

std::unique_ptr<Schedule> make_open_ring(const Plan& plan, const Shape& shape) {
  return std::make_unique<OpenRing>(plan, shape);
}

}  // namespace collsim::detail
