// Follows scheduleP2pTasksToPlan in NCCL's enqueue.cc. Each rank deals the turns in which it sends or
// receives to its thread blocks, which serve them in batches. A transfer begins when both of its blocks have
// reached it.
#include "algorithms/matrix_sends.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>
#include <utility>

#include "algorithms/send_streams.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"
#include "planner/channels/send_order.hpp"
#include "planner/tuning/sizing.hpp"

namespace collsim::detail {
namespace {

/// Transfers that begin together and advance alike, so that the smaller ones end first.
class Concurrency {
 public:
  explicit Concurrency(std::vector<double> sizes) : sizes_(std::move(sizes)), sums_(sizes_.size() + 1) {
    std::ranges::sort(sizes_);
    std::partial_sum(sizes_.begin(), sizes_.end(), sums_.begin() + 1);
  }

  /// How many are under way, in the mean over the time of one with this size.
  [[nodiscard]] double during(double size) const {
    const auto smaller = std::ranges::lower_bound(sizes_, size) - sizes_.begin();
    return sums_[smaller] / size + static_cast<double>(std::ssize(sizes_) - smaller);
  }

 private:
  std::vector<double> sizes_;
  std::vector<double> sums_;
};

/// What the streams of one part of an entry depend on.
struct MatrixPart {
  Rank from = 0;
  Rank to = 0;
  int part = 0;
  BlockLoad sender;
  BlockLoad receiver;
  int networked = 0;
  int per_proxy = 1;
};

/// The parts that have one protocol.
class MatrixSchedule : public Schedule {
 public:
  MatrixSchedule(const Plan& plan, const Shape& shape, std::vector<MatrixPart> parts, int blocks)
      : Schedule(plan, shape), parts_(std::move(parts)), blocks_(blocks) {}

  [[nodiscard]] int blocks() const override { return blocks_; }
  [[nodiscard]] int calling_threads() const override { return 0; }

  [[nodiscard]] std::vector<ScheduleTask> tasks(int /*round*/) const override {
    std::vector<ScheduleTask> tasks(parts_.size());
    for (std::size_t task = 0; task < tasks.size(); ++task) tasks[task].channel = parts_[task].part;
    return tasks;
  }

  void add_streams(int /*round*/, int task, Streams& streams) const override {
    const MatrixPart& part = parts_[task];
    const auto [sending, receiving] =
        send_copies(plan(), part.from, part.to, is_direct(part.part, part.from, part.to));
    add_send_streams(plan(), {sending, receiving, part.sender, part.receiver, part.networked, part.per_proxy},
                     {&part.from, 1}, {&part.to, 1}, streams);
  }

  /// `size` is that of one part.
  [[nodiscard]] Chunking chunking(Bytes size, Bytes chunk) const override { return {size, 1, chunk}; }

  [[nodiscard]] StepContent content(const Streams& streams, const Chunking& chunking,
                                    StepAddress at) const override {
    const bool receives = streams[at.stream].medium == Medium::Local;
    return {{{chunking.range(0, at.step)}},
            !receives,
            receives ? StepContent::Result::Final : StepContent::Result::Partial};
  }

 private:
  std::vector<MatrixPart> parts_;
  int blocks_;
};

class MatrixDealer {
 public:
  MatrixDealer(const Plan& plan, const TrafficMatrix& matrix)
      : plan_(plan), matrix_(matrix), order_(send_order(plan)), one_domain_(plan.domains.size() == 1) {}

  UnevenTraffic run(const std::function<Shape(const Choice&)>& shape_for) && {
    cut_entries();
    at_proxies_.resize(plan_.size());
    for (Rank rank = 0; rank < plan_.size(); ++rank) {
      throw_if_stopped();
      deal_turns(rank);
    }
    for (const auto& depths : at_proxies_) {
      for (const std::vector<int>& sends : depths) share_proxy(sends);
    }
    for (const auto& [choice, count] : protocols_) {
      if (count == 0) continue;
      Shape shape = shape_for(choice);
      // Every part counts by itself.
      shape.channels = 1;
      shape.resident_blocks = 0;
      shape.short_last_channel = false;
      std::vector<MatrixPart> rest(parts_.begin() + count, parts_.end());
      parts_.resize(count);
      traffic_.schedules.push_back(
          std::make_unique<MatrixSchedule>(plan_, shape, std::exchange(parts_, std::move(rest)), blocks_));
    }
    return std::move(traffic_);
  }

 private:
  /// The parts of an entry, by their index.
  struct Entry {
    int first = 0;
    int parts = 0;
  };
  /// What a block does in one turn. Either part may be missing, which is -1.
  struct Work {
    int send = -1;
    int receive = -1;
  };
  struct Block {
    std::vector<int> turns;
    std::vector<Work> works;
    /// Opens when the batch before has ended.
    GateId after = kNoGate;
    int batches_done = 0;
  };
  /// By how many batches came before theirs, the parts that a proxy serves at once.
  using ByDepth = std::vector<std::vector<int>>;

  [[nodiscard]] Entry entry(Rank from, Rank to) const {
    return from == kNoRank || to == kNoRank ? Entry() : entries_[from * plan_.size() + to];
  }
  [[nodiscard]] bool is_networked(int part) const {
    return plan_.domain_of_rank[parts_[part].from] != plan_.domain_of_rank[parts_[part].to];
  }
  [[nodiscard]] double bytes_of(int part) const { return traffic_.transfers[part].bytes.as_double(); }

  void cut_entries() {
    const std::vector<Bytes>& sizes = matrix_.entries();
    entries_.resize(sizes.size());
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (sizes[index] == Bytes()) continue;
      const Choice choice = size_transfer(plan_, sizes[index]);
      auto& [widest, count] = protocols_.at(choice.protocol == Protocol::Simple ? 0 : 1);
      if (count == 0 || choice.channels > widest.channels) widest = choice;
      entries_[index] = {count, choice.channels};
      count += choice.channels;
      if (protocols_[0].second + protocols_[1].second > kMaxMatrixParts) {
        throw Error("--matrix",
                    fmt::format("NCCL cuts the entries into more than the limit of {} parts, one for "
                                "each channel of each entry that is not 0",
                                kMaxMatrixParts));
      }
    }
    parts_.resize(protocols_[0].second + protocols_[1].second);
    traffic_.transfers.resize(parts_.size());
    for (int index = 0; index < std::ssize(sizes); ++index) {
      Entry& cut = entries_[index];
      if (cut.parts == 0) continue;
      const Choice choice = size_transfer(plan_, sizes[index]);
      if (choice.protocol != Protocol::Simple) cut.first += protocols_[0].second;
      const Rank from = index / plan_.size();
      const Rank to = index % plan_.size();
      for (int part = 0; part < cut.parts; ++part) {
        parts_[cut.first + part] = {from, to, part};
        traffic_.transfers[cut.first + part] = {from, to, Bytes(divide_up(sizes[index].count(), cut.parts)),
                                                choice.chunk};
      }
    }
  }

  /// Within one domain the parts spread evenly over all blocks and count as one batch, as an alltoall's do.
  void deal_turns(Rank rank) {
    std::vector<Block> blocks(one_domain_ ? 1 : plan_.p2p_channels);
    ByDepth receives;
    for (int turn = 0; turn < order_.turns(); ++turn) {
      const Rank to = order_.receiver(turn, rank);
      const Rank from = order_.sender(turn, rank);
      const Entry out = entry(rank, to);
      const Entry in = entry(from, rank);
      for (int part = 0; part < std::max(out.parts, in.parts); ++part) {
        const Work work{part < out.parts ? out.first + part : -1, part < in.parts ? in.first + part : -1};
        const int channel =
            work.send >= 0 ? order_.channel(rank, to, part) : order_.channel(from, rank, part);
        Block& block = blocks[one_domain_ ? 0 : channel];
        if (!one_domain_ && !block.turns.empty() && !order_.joins(turn, block.turns))
          close_batch(block, traffic_.gates++, receives);
        block.turns.push_back(turn);
        block.works.push_back(work);
      }
    }
    std::ptrdiff_t busy = 0;
    for (Block& block : blocks) {
      busy += std::min<std::ptrdiff_t>(std::ssize(block.works), one_domain_ ? plan_.p2p_channels : 1);
      close_batch(block, kNoGate, receives);
    }
    blocks_ = std::max(blocks_, static_cast<int>(busy));
    for (const std::vector<int>& together : receives) share_proxy(together);
  }

  void close_batch(Block& block, GateId gate, ByDepth& receives) {
    const auto sizes = [&](int Work::*part) {
      std::vector<double> bytes;
      for (const Work& work : block.works) {
        if (work.*part >= 0) bytes.push_back(bytes_of(work.*part));
      }
      return Concurrency(std::move(bytes));
    };
    const Concurrency sending = sizes(&Work::send);
    const Concurrency receiving = sizes(&Work::receive);
    const auto networked = std::ranges::count_if(
        block.works, [this](Work work) { return work.send >= 0 && is_networked(work.send); });
    const auto note = [&](ByDepth& depths, int part) {
      depths.resize(std::max<std::size_t>(depths.size(), block.batches_done + 1));
      depths[block.batches_done].push_back(part);
    };
    for (const auto [send, receive] : block.works) {
      const bool both_ways = send >= 0 && receive >= 0;
      if (send >= 0) {
        MatrixPart& part = parts_[send];
        part.sender =
            load_of(block, sending.during(bytes_of(send)), receiving.during(bytes_of(send)), both_ways);
        part.networked = static_cast<int>(networked);
        traffic_.transfers[send].after[0] = block.after;
        traffic_.transfers[send].before[0] = gate;
        // With PXN, the proxy of the GPU that holds a send's buffer does the sending.
        if (is_networked(send))
          note(at_proxies_[connection(plan_, Algorithm::P2P, part.part, part.from, part.to).send.buffer_rank],
               send);
      }
      if (receive >= 0) {
        parts_[receive].receiver =
            load_of(block, receiving.during(bytes_of(receive)), sending.during(bytes_of(receive)), both_ways);
        traffic_.transfers[receive].after[1] = block.after;
        traffic_.transfers[receive].before[1] = gate;
        if (is_networked(receive)) note(receives, receive);
      }
    }
    block.turns.clear();
    block.works.clear();
    block.after = gate;
    ++block.batches_done;
  }

  /// In quarters, so that millions of parts have few distinct paces.
  [[nodiscard]] BlockLoad load_of(const Block& block, double alike, double opposite, bool both_ways) const {
    const double blocks =
        one_domain_ ? std::min<double>(plan_.p2p_channels, static_cast<double>(block.works.size())) : 1;
    const auto per_block = [&](double parts) {
      return static_cast<float>(std::round(4 * parts / blocks) / 4);
    };
    return {per_block(static_cast<double>(block.works.size())), std::max(1.0F, per_block(alike)),
            per_block(opposite), both_ways};
  }

  /// A proxy's work goes by messages, not bytes. The busier of a transfer's two proxies sets its pace.
  void share_proxy(const std::vector<int>& together) {
    const auto steps = [this](int part) {
      return std::ceil(bytes_of(part) / traffic_.transfers[part].chunk.as_double());
    };
    std::vector<double> all(together.size());
    std::ranges::transform(together, all.begin(), steps);
    const Concurrency messages(std::move(all));
    for (const int part : together) {
      int& per_proxy = parts_[part].per_proxy;
      per_proxy = std::max(per_proxy, static_cast<int>(std::lround(messages.during(steps(part)))));
    }
  }

  const Plan& plan_;
  const TrafficMatrix& matrix_;
  const SendOrder& order_;
  bool one_domain_;
  /// Row after row.
  std::vector<Entry> entries_;
  /// Of Simple and of LL: the choice with the most channels, and the number of parts.
  std::array<std::pair<Choice, int>, 2> protocols_{};
  /// As `traffic_.transfers`.
  std::vector<MatrixPart> parts_;
  /// By rank, the sends of its proxy.
  std::vector<ByDepth> at_proxies_;
  /// The most that a rank uses.
  int blocks_ = 1;
  UnevenTraffic traffic_;
};

}  // namespace

UnevenTraffic matrix_sends(const Plan& plan, const TrafficMatrix& matrix,
                           const std::function<Shape(const Choice&)>& shape_for) {
  assert(matrix.ranks() == plan.size());
  return MatrixDealer(plan, matrix).run(shape_for);
}

}  // namespace collsim::detail
