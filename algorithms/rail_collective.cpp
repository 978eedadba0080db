// all_gather and reduce_scatter by NVLS or CollNetDirect. Every rank is a head, and the same head of all
// nodes forms a rail. SHARP gathers or reduces a rail's parts; inside a node the NVSwitch or the peers do.
#include "algorithms/rail_collective.hpp"

#include <algorithm>

#include "core/mapped.hpp"

namespace collsim::detail {
namespace {

class RailCollective : public Schedule {
 public:
  RailCollective(const Plan& plan, const Shape& shape)
      : Schedule(plan, shape), rails_(plan.domains.front().ranks.size()) {
    for (const Domain& domain : plan.domains) {
      for (std::size_t rail = 0; rail < rails_.size(); ++rail) rails_[rail].push_back(domain.ranks.at(rail));
    }
  }

  [[nodiscard]] int calling_threads() const override {
    const Warps warps = divide_block();
    return std::max(warps.own_rail.threads, warps.all_rails.threads);
  }

  [[nodiscard]] Joining joining() const override { return Joining::Switches; }

  void add_streams(int /*round*/, int channel, Streams& streams) const override {
    const std::vector<int> kept = domains_on(channel);
    gathers() ? add_all_gather(kept, streams) : add_reduce_scatter(kept, streams);
  }

  /// A step carries a slice of every node's part, and together they fill one chunk.
  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return {span_of(size), shape().channels, std::max(chunk / nodes(), Bytes(1))};
  }

  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const Stream& stream = streams[at.stream];
    const auto part_of = [&](Rank owner) {
      return chunking.range(at.channel, at.step).shifted(chunking.span * owner);
    };
    StepContent step{{}, stream.stage == Input};
    if (stream.index == kOwnPart) {
      step.pieces.push_back({part_of(streams.from(at.stream).front())});
    } else if (stream.index != kAllRails) {
      for (const Rank owner : rails_[stream.index]) step.pieces.push_back({part_of(owner)});
    } else {
      for (const Rank rank : streams.from(at.stream)) {
        for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
          const Rank to = stream.medium == Medium::Local ? rank : streams.to(at.stream)[rail];
          for (const Rank owner : rails_[rail]) step.pieces.push_back({part_of(owner), rank, to});
        }
      }
    }
    if (stream.stage == Output) step.result = StepContent::Result::Final;
    return step;
  }

 private:
  enum Stage { Input, Middle, Output };
  /// Values of Stream::index that are not a rail.
  static constexpr int kAllRails = -1;
  static constexpr int kOwnPart = -2;

  [[nodiscard]] int nodes() const { return static_cast<int>(plan().domains.size()); }
  [[nodiscard]] int rail_count() const { return static_cast<int>(rails_.size()); }
  [[nodiscard]] bool gathers() const { return shape().collective == Collective::AllGather; }
  [[nodiscard]] bool in_switch() const { return traits_of(shape().algorithm).nvswitch; }

  /// A block's warps copy the rank's own part to or from SHARP, serve its rail's parts for the whole node,
  /// and copy the parts of all rails between the user's buffer and the heads.
  struct Warps {
    Stream own_part;
    Stream own_rail;
    Stream all_rails;
  };

  [[nodiscard]] Warps divide_block() const {
    const int network_warps = nodes() == 1 ? 0 : (in_switch() ? 6 : 4);
    const Copy from_user = kInput + kSend;
    const Copy to_user = kReceive + kOutput;
    const double peers = rail_count() - 1;
    Warps warps{.own_part = {.medium = Medium::Local,
                             .threads = network_warps * kWarp,
                             .copy = gathers() ? from_user : to_user,
                             .work = nodes() > 1 ? 1.0 : 0.0,
                             .stage = gathers() ? Input : Output,
                             .index = kOwnPart},
                .own_rail = {.medium = gathers() ? Medium::SwitchMulticast : Medium::SwitchReduce,
                             .threads = kFullBlock - (network_warps + 8) * kWarp,
                             .copy = kReceive + kSend,
                             .work = 1.0 * nodes(),
                             .slices = nodes(),
                             .stage = Middle},
                .all_rails = {.medium = Medium::Local,
                              .threads = 8 * kWarp,
                              .copy = gathers() ? to_user : from_user,
                              .work = nodes() * (in_switch() ? peers + 1 : peers),
                              .slices = nodes(),
                              .stage = gathers() ? Output : Input,
                              .index = kAllRails}};
    if (shape().direct_network) warps.own_part.work = 0;
    if (shape().direct_nvls) {
      warps.own_rail.threads += warps.all_rails.threads - kWarp;
      warps.all_rails.threads = kWarp;
      warps.all_rails.work = 0;
    }
    if (in_switch() && nodes() == 1) warps.own_rail.stage = gathers() ? Input : Output;
    if (!in_switch() && gathers()) {
      warps.own_rail.medium = Medium::Connections;
      warps.own_rail.copy = to_user + kSend * peers;
      warps.own_rail.stage = Output;
    } else if (!in_switch()) {
      warps.own_rail.medium = Medium::Local;
      warps.own_rail.copy = from_user + kReceive * peers;
      warps.all_rails.medium = Medium::Connections;
    }
    if (warps.all_rails.work > 0) warps.all_rails.parts = rail_count();
    share_one_block({&warps.own_part, &warps.own_rail, &warps.all_rails});
    return warps;
  }

  [[nodiscard]] std::vector<Rank> heads_of(int rail, const std::vector<int>& kept) const {
    return mapped(kept, [&](int node) { return rails_[rail][node]; });
  }

  StreamId add_sharp(int rail, Ranks heads, std::span<const StreamWait> waits, Streams& streams) const {
    const Stream sharp{.medium = Medium::Sharp,
                       .slices = gathers() ? 1 : nodes(),
                       .returned_slices = gathers() ? nodes() : 1,
                       .stage = Middle,
                       .index = rail};
    return streams.add(sharp, heads, heads, waits);
  }

  void add_all_gather(const std::vector<int>& kept, Streams& streams) const {
    Warps warps = divide_block();
    std::vector<std::vector<StreamWait>> arrivals(kept.size());
    for (int rail = 0; rail < rail_count(); ++rail) {
      const std::vector<Rank> heads = heads_of(rail, kept);
      std::vector<StreamWait> waits;
      if (nodes() > 1) {
        waits = mapped(heads, [&](Rank head) { return StreamWait{streams.add(warps.own_part, head, head)}; });
        waits.assign(1, {add_sharp(rail, heads, waits, streams)});
      }
      warps.own_rail.index = rail;
      for (std::size_t i = 0; i < kept.size(); ++i) {
        arrivals[i].push_back(
            {streams.add(warps.own_rail, Ranks{&heads[i], 1}, plan().domains[kept[i]].ranks, waits)});
      }
    }
    for (std::size_t i = 0; i < kept.size() && in_switch(); ++i) {
      const Ranks ranks = plan().domains[kept[i]].ranks;
      streams.add(warps.all_rails, ranks, ranks, arrivals[i]);
    }
  }

  void add_reduce_scatter(const std::vector<int>& kept, Streams& streams) const {
    Warps warps = divide_block();
    const std::vector<StreamId> scatters = mapped(kept, [&](int node) {
      return streams.add(warps.all_rails, plan().domains[node].ranks, plan().domains[node].ranks);
    });
    for (int rail = 0; rail < rail_count(); ++rail) {
      const std::vector<Rank> heads = heads_of(rail, kept);
      std::vector<StreamWait> sums;
      warps.own_rail.index = rail;
      for (std::size_t i = 0; i < kept.size(); ++i) {
        const Ranks head{&heads[i], 1};
        sums.push_back({streams.add(warps.own_rail, in_switch() ? plan().domains[kept[i]].ranks : head, head,
                                    after(scatters[i]))});
      }
      if (nodes() == 1) continue;
      const StreamId sharp = add_sharp(rail, heads, sums, streams);
      for (const Rank head : heads) streams.add(warps.own_part, head, head, after(sharp));
    }
  }

  std::vector<std::vector<Rank>> rails_;
};

}  // namespace

std::unique_ptr<Schedule> make_rail_collective(const Plan& plan, const Shape& shape) {
  return std::make_unique<RailCollective>(plan, shape);
}

}  // namespace collsim::detail
