// An algorithm on one communicator: its streams, and what each of their steps carries.
#pragma once

#include <array>
#include <compare>
#include <memory>
#include <optional>
#include <vector>

#include "algorithms/chunking.hpp"
#include "algorithms/streams.hpp"
#include "planner/wiring.hpp"

namespace collsim::detail {

/// All that decides an operation's streams. Operations of one shape and different sizes share their streams.
struct Shape {
  Collective collective = Collective::AllReduce;
  Algorithm algorithm = Algorithm::Ring;
  Protocol protocol = Protocol::Simple;
  int channels = 1;
  Rank root = 0;
  /// Per thread block.
  int threads = kFullBlock;
  /// Of the values that the kernel handles. What does not reduce is compiled for single bytes.
  int element_bytes = 4;
  /// It reduces with another operator than the sum.
  bool other_operator = false;
  /// A Simple ring's chunks are so small that their second slice is empty.
  bool whole_chunks = false;
  /// NCCL's cells leave the last channel less than the others.
  bool short_last_channel = false;
  /// The share of the user's data that is not in the L2 cache, in eighths. Only LL feels it.
  int cache_misses = 0;
  /// Blocks of this many consecutive ranks store into each other's user buffers, where they have P2P.
  int direct_ranks = 1;
  /// NICs with GPUDirect RDMA, or the NVSwitch, work on the users' buffers.
  bool direct_network = false;
  bool direct_nvls = false;
  /// The receiver loads from the sender's buffer, and not the other way round.
  bool peers_read = false;
  int ranks_per_gpu = 1;
  /// Of a rank's blocks, how many the GPU holds beside those of its other ranks; 0 for all. The rest wait.
  int resident_blocks = 0;
  /// Its messages are too large for the network to send them eagerly.
  bool fetched_messages = false;
  /// The ranks whose proxy threads share one core.
  int proxies_per_core = 1;
  /// The most heads that get a part of a small all_reduce; 0 for all.
  int busy_heads = 0;
  auto operator<=>(const Shape&) const = default;
};

constexpr bool reduces(Collective collective) {
  return collective == Collective::AllReduce || collective == Collective::ReduceScatter ||
         collective == Collective::Reduce;
}

/// The data that one step of a stream carries. Each piece holds the sum of what its sender received in the
/// steps that this one waits for.
struct StepContent {
  /// kNoRank stands for all the stream's sources, or all its destinations.
  struct Piece {
    Range range;
    Rank from = kNoRank;
    Rank to = kNoRank;
  };
  enum class Result {
    Partial,
    /// Sources and destinations that want the value store it.
    Final,
    /// The destination adds its own input and stores that.
    FinalWithOwn,
  };
  std::vector<Piece> pieces;
  /// The sources add their own input.
  bool adds_input = false;
  Result result = Result::Partial;
};

struct StepAddress {
  int channel = 0;
  StreamId stream = 0;
  std::int64_t step = 0;
};

/// Streams that wait only on each other. Each channel is one task, except that sends have one per batch.
struct ScheduleTask {
  int channel = 0;
  /// An earlier task that must end before this one begins, or -1.
  int follows = -1;
};

/// How a schedule joins its domains. That decides which of them can be left out of a large run.
enum class Joining {
  /// In no way that allows it.
  Unique,
  /// Each channel runs on one of two trees of domains.
  Trees,
  /// Each domain sends to a few others, and all begin at once.
  Peers,
  /// Each sends to the next, which waits for it.
  Chain,
  /// Through the switches' aggregation trees.
  Switches,
  AllPairs,
};

/// A connection between two domains, and the slices that it carries per step.
struct DomainEdge {
  Rank from = kNoRank;
  Rank to = kNoRank;
  int slices = 1;
};

/// Some domains in ascending order, by Schedule::tree_of. In a tree, a domain's parent is among them.
using KeptDomains = std::array<std::vector<int>, 2>;

class Schedule {
 public:
  Schedule(const Plan& plan, const Shape& shape) : plan_(plan), shape_(shape) {}
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;
  virtual ~Schedule() = default;

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// Sets of streams that run one after the other, each with the whole chunking.
  [[nodiscard]] virtual int rounds() const { return 1; }
  [[nodiscard]] virtual std::vector<ScheduleTask> tasks(int round) const;
  /// The thread blocks that run at once on one GPU.
  [[nodiscard]] virtual int blocks() const { return shape_.channels; }
  /// The largest group of threads that calls the algorithm's function through NCCL's table. LL has kernels of
  /// its own for sums and copies, which call nothing.
  [[nodiscard]] virtual int calling_threads() const {
    return shape_.protocol == Protocol::LL && !shape_.other_operator ? 0 : shape_.threads;
  }
  virtual void add_streams(int round, int task, Streams& streams) const = 0;
  /// `size` is as in nccl-tests' size column.
  [[nodiscard]] virtual Chunking chunking(Bytes size, Bytes chunk) const = 0;
  /// Only the checker calls this: the engines need sizes, not content.
  [[nodiscard]] virtual StepContent content(const Streams& streams, const Chunking& chunking,
                                            StepAddress at) const = 0;

  [[nodiscard]] virtual Connection connection_on(int channel, Rank from, Rank to) const {
    return connection(plan_, shape_.algorithm, channel, from, to);
  }

  /// The flows that a channel has at least, for each rank.
  [[nodiscard]] virtual double flows_per_rank() const { return 2; }

  [[nodiscard]] virtual Joining joining() const { return Joining::Unique; }
  /// Which of the two trees of domains a channel runs on; 0 for a schedule without them.
  [[nodiscard]] virtual int tree_of(int /*channel*/) const { return 0; }
  /// For Peers and Chain, appends the connections on which a domain sends. For Trees, those between it and
  /// its parent, each first up and then down.
  virtual void add_edges(int /*channel*/, int /*domain*/, std::vector<DomainEdge>& /*edges*/) const {}
  /// From now on, only these domains have streams. The ranks that they send to and the work that they do stay
  /// those of the whole schedule.
  void keep_only(KeptDomains domains) { kept_ = std::move(domains); }
  /// Those that have streams on the channel, in ascending order.
  [[nodiscard]] std::vector<int> domains_on(int channel) const;
  [[nodiscard]] std::vector<Rank> ranks_on(int channel) const;
  /// How many domains each of those stands for.
  [[nodiscard]] double scale_on(int channel) const;

 protected:
  /// Whether `from` stores straight into the user's buffer of `to`, which then has nothing to copy.
  [[nodiscard]] bool is_direct(int channel, Rank from, Rank to) const;
  /// One rank's part, or the whole buffer where the collective has no parts.
  [[nodiscard]] Bytes span_of(Bytes size) const {
    return has_part_per_rank(shape_.collective) ? Bytes(divide_up(size.count(), plan_.size())) : size;
  }

 private:
  const Plan& plan_;
  Shape shape_;
  std::optional<KeptDomains> kept_;
};

/// `plan` must have two ranks or more, and outlive the schedule.
std::unique_ptr<Schedule> make_schedule(const Plan& plan, const Shape& shape);

}  // namespace collsim::detail
