// sendrecv, alltoall, gather and scatter on NCCL's send/receive channels. The channels that carry the parts
// of one transfer form a lane. A lane works through its peers in batches, and waits for no other lane. A
// batch of all ranks together is one stream, so there are never n² streams.
#include <algorithm>
#include <bit>

#include <set>

#include "algorithms/registry.hpp"
#include "algorithms/send_streams.hpp"
#include "planner/channels/send_order.hpp"
#include "planner/wiring.hpp"

namespace collsim::detail {
namespace {

/// An alltoall with more transfers is cut into rounds, which bounds the memory of its routes.
constexpr std::int64_t kTransfersPerRound = 1 << 21;
/// The same for gather and scatter, where each transfer takes more memory since few share a stream.
constexpr std::int64_t kRootedTransfersPerRound = 1 << 13;

class SendRecv : public Schedule {
 public:
  SendRecv(const Plan& plan, const Shape& shape) : Schedule(plan, shape), order_(send_order(plan)) {
    if (shape.collective != Collective::SendRecv) deal_turns();
    if (shape.collective == Collective::Scatter && !one_domain()) proxies_ = proxies_of_root();
  }

  [[nodiscard]] int rounds() const override { return static_cast<int>(rounds_.size()); }

  [[nodiscard]] int blocks() const override {
    if (shape().collective == Collective::SendRecv) return shape().channels;
    return std::min(plan().p2p_channels, shape().channels * (one_domain() ? plan().size() : busy_lanes_));
  }

  /// Sends have a kernel of their own.
  [[nodiscard]] int calling_threads() const override { return 0; }

  /// An alltoall's batch is one stream, but each of its transfers takes about a flow's memory.
  [[nodiscard]] double flows_per_rank() const override {
    if (shape().collective == Collective::SendRecv) return 2;
    return shape().collective == Collective::AllToAll ? kSendsPerBatch : 0;
  }

  [[nodiscard]] Joining joining() const override {
    if (shape().collective == Collective::SendRecv) return Joining::Peers;
    return shape().collective == Collective::AllToAll ? Joining::AllPairs : Joining::Unique;
  }

  void add_edges(int /*channel*/, int domain, std::vector<DomainEdge>& edges) const override {
    for (const Rank rank : plan().domains[domain].ranks) {
      if (crosses_domains(rank, next_of(rank))) edges.push_back({rank, next_of(rank)});
    }
  }

  [[nodiscard]] std::vector<ScheduleTask> tasks(int round) const override {
    if (shape().collective == Collective::SendRecv) return Schedule::tasks(round);
    std::vector<ScheduleTask> tasks;
    for (const Batch& batch : rounds_[round]) {
      for (int part = 0; part < shape().channels; ++part)
        tasks.push_back({part, batch.follows < 0 ? -1 : batch.follows * shape().channels + part});
    }
    return tasks;
  }

  void add_streams(int round, int task, Streams& streams) const override {
    const int part = task % shape().channels;
    if (shape().collective != Collective::SendRecv) {
      add_exchange(part, pairs_of(rounds_[round][task / shape().channels]), streams);
      return;
    }
    Pairs pairs;
    for (const Rank rank : ranks_on(part)) {
      const Rank next = next_of(rank);
      pairs.from.assign(1, rank);
      pairs.to.assign(1, next);
      pairs.networked = crosses_domains(rank, next) ? 1 : 0;
      add_exchange(part, pairs, streams);
    }
  }

  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override {
    return {span_of(size), shape().channels, chunk};
  }

  /// The buffer has a part per sender, and in alltoall per pair.
  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const bool receives = streams[at.stream].medium == Medium::Local;
    const StreamId exchange = receives ? streams.waits(at.stream).front().stream : at.stream;
    StepContent step{{}, !receives, receives ? StepContent::Result::Final : StepContent::Result::Partial};
    for (std::size_t pair = 0; pair < streams.from(exchange).size(); ++pair) {
      const Rank from = streams.from(exchange)[pair];
      const Rank to = streams.to(exchange)[pair];
      int part = shape().collective == Collective::Scatter ? to : from;
      if (shape().collective == Collective::AllToAll) part = from * plan().size() + to;
      step.pieces.push_back(
          {chunking.range(at.channel, at.step).shifted(chunking.span * part), receives ? to : from, to});
    }
    return step;
  }

 private:
  struct Batch {
    std::vector<int> turns;
    /// The batch before it in its lane and round, or -1.
    int follows = -1;
    /// A rank's network transfers in this batch and in those at the same place of the other lanes.
    int networked_at_once = 0;
  };
  struct Pairs {
    std::vector<Rank> from;
    std::vector<Rank> to;
    /// The most transfers that share a rank's thread block, and the most of those that leave its domain.
    double per_block = 1;
    int networked = 0;
    /// The network transfers that a proxy has under way, over all lanes.
    int per_proxy = 1;
  };

  [[nodiscard]] bool one_domain() const { return plan().domains.size() == 1; }
  [[nodiscard]] Rank next_of(Rank rank) const { return (rank + 1) % plan().size(); }
  [[nodiscard]] bool crosses_domains(Rank from, Rank to) const {
    return plan().domain_of_rank[from] != plan().domain_of_rank[to];
  }

  /// Within one domain the turns spread evenly over the whole pool, and count as one batch.
  void deal_turns() {
    const auto lane_width = static_cast<int>(std::bit_ceil(static_cast<unsigned>(shape().channels)));
    std::vector<std::vector<Batch>> lanes(one_domain() ? 1 : std::max(1, plan().p2p_channels / lane_width));
    for (int turn = 0; turn < order_.turns(); ++turn) {
      if (shape().collective == Collective::Gather && order_.sender(turn, shape().root) == kNoRank) continue;
      if (shape().collective == Collective::Scatter && order_.receiver(turn, shape().root) == kNoRank)
        continue;
      std::vector<Batch>& lane = lanes[order_.lane(turn, static_cast<int>(lanes.size()))];
      if (lane.empty() || (!one_domain() && !order_.joins(turn, lane.back().turns))) lane.emplace_back();
      lane.back().turns.push_back(turn);
    }
    std::erase_if(lanes, [](const std::vector<Batch>& lane) { return lane.empty(); });
    busy_lanes_ = static_cast<int>(lanes.size());

    const std::int64_t turns = shape().collective == Collective::AllToAll ? kTransfersPerRound / plan().size()
                                                                          : kRootedTransfersPerRound;
    const std::size_t per_round =
        std::max<std::int64_t>(1, turns / std::ssize(lanes[0][0].turns) / busy_lanes_);
    const std::vector<int> networked = networked_by_place(lanes);
    for (std::vector<Batch>& lane : lanes) {
      rounds_.resize(std::max(rounds_.size(), (lane.size() - 1) / per_round + 1));
      for (std::size_t index = 0; index < lane.size(); ++index) {
        lane[index].networked_at_once = networked[index];
        std::vector<Batch>& round = rounds_[index / per_round];
        if (index % per_round > 0) lane[index].follows = static_cast<int>(round.size()) - 1;
        round.push_back(std::move(lane[index]));
      }
    }
  }

  /// Of the root, or of rank 0 in an alltoall. A transfer within the domain needs no proxy.
  [[nodiscard]] std::vector<int> networked_by_place(const std::vector<std::vector<Batch>>& lanes) const {
    const Rank rank = shape().collective == Collective::AllToAll ? 0 : shape().root;
    std::vector<int> networked;
    for (const std::vector<Batch>& lane : lanes) {
      networked.resize(std::max(networked.size(), lane.size()));
      for (std::size_t index = 0; index < lane.size(); ++index) {
        for (const int turn : lane[index].turns) {
          const Rank peer = peer_of(turn, rank);
          networked[index] += peer != kNoRank && crosses_domains(rank, peer) ? 1 : 0;
        }
      }
    }
    return networked;
  }

  [[nodiscard]] Rank peer_of(int turn, Rank rank) const {
    return shape().collective == Collective::Gather ? order_.sender(turn, rank) : order_.receiver(turn, rank);
  }

  [[nodiscard]] Pairs pairs_of(const Batch& batch) const {
    const bool rooted = shape().collective != Collective::AllToAll;
    const bool gathers = shape().collective == Collective::Gather;
    Pairs pairs;
    pairs.per_block = one_domain()
                          ? std::max(1.0, 1.0 * plan().size() * shape().channels / plan().p2p_channels)
                          : static_cast<double>(batch.turns.size());
    const std::vector<Rank> ranks = rooted ? std::vector{shape().root} : ranks_on(0);
    for (const Rank rank : ranks) {
      int networked = 0;
      for (const int turn : batch.turns) {
        const Rank peer = peer_of(turn, rank);
        if (peer == kNoRank) continue;
        pairs.from.push_back(gathers ? peer : rank);
        pairs.to.push_back(gathers ? rank : peer);
        networked += crosses_domains(rank, peer) ? 1 : 0;
      }
      pairs.networked = std::max(pairs.networked, networked);
    }
    if (!rooted && std::ssize(ranks) < plan().size()) add_arrivals(batch, ranks, pairs);
    pairs.per_proxy = static_cast<int>(divide_up(std::max(1, batch.networked_at_once), proxies_));
    return pairs;
  }

  /// What `ranks` receive from those that have no streams.
  void add_arrivals(const Batch& batch, const std::vector<Rank>& ranks, Pairs& pairs) const {
    for (const Rank rank : ranks) {
      for (const int turn : batch.turns) {
        const Rank sender = order_.sender(turn, rank);
        if (sender == kNoRank || std::ranges::binary_search(ranks, sender)) continue;
        pairs.from.push_back(sender);
        pairs.to.push_back(rank);
      }
    }
  }

  /// What the two blocks copy for a transfer, as the mean over the first rank's.
  [[nodiscard]] std::pair<Copy, Copy> copies(int part, const Pairs& pairs) const {
    Copy sending;
    Copy receiving;
    int count = 0;
    for (std::size_t pair = 0; pair < pairs.from.size(); ++pair) {
      const Rank from = pairs.from[pair];
      const Rank to = pairs.to[pair];
      if (from != pairs.from.front() && shape().collective != Collective::Gather) break;
      if (from == to) continue;
      const auto [sent, received] = send_copies(plan(), from, to, is_direct(part, from, to));
      sending = sending + sent;
      receiving = receiving + received;
      ++count;
    }
    if (count == 0) return send_copies(plan(), pairs.from.front(), pairs.from.front(), false);
    return {sending * (1.0 / count), receiving * (1.0 / count)};
  }

  /// With PXN, the proxy of the GPU that holds a send's buffer does the sending.
  [[nodiscard]] int proxies_of_root() const {
    const Rank root = shape().root;
    const Domain& other = plan().domains[(plan().domain_of_rank[root] + 1) % plan().domains.size()];
    std::set<Rank> senders;
    for (const Rank peer : other.ranks)
      senders.insert(connection(plan(), Algorithm::P2P, 0, root, peer).send.buffer_rank);
    return static_cast<int>(senders.size());
  }

  void add_exchange(int part, const Pairs& pairs, Streams& streams) const {
    if (pairs.from.empty()) return;
    const Collective collective = shape().collective;
    const bool both_ways = collective == Collective::AllToAll || collective == Collective::SendRecv;
    const auto transfers = static_cast<float>(pairs.per_block);
    const BlockLoad busy{transfers, transfers, both_ways ? transfers : 0, both_ways};
    const auto [sending, receiving] = copies(part, pairs);
    add_send_streams(
        plan(),
        {sending, receiving, collective == Collective::Gather ? BlockLoad() : busy,
         collective == Collective::Scatter ? BlockLoad() : busy, pairs.networked, pairs.per_proxy},
        pairs.from, pairs.to, streams);
  }

  const SendOrder& order_;
  std::vector<std::vector<Batch>> rounds_{1};
  int busy_lanes_ = 1;
  /// Those that share a rank's network transfers. Where every rank sends, each proxy has one rank's worth.
  int proxies_ = 1;
};

}  // namespace

template <>
SchedulePointer schedule_of<Algorithm::P2P>(const Plan& plan, const Shape& shape) {
  return std::make_unique<SendRecv>(plan, shape);
}

}  // namespace collsim::detail
