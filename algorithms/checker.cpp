#include "algorithms/checker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace collsim::detail {
namespace {

/// The ranks whose input has been summed into a byte, in rising order and with repeats.
using Value = std::vector<Rank>;
/// By rank and byte.
using Holdings = std::map<std::pair<Rank, std::int64_t>, Value>;

void add_into(Value& sum, const Value& term) {
  const auto middle = sum.insert(sum.end(), term.begin(), term.end());
  std::inplace_merge(sum.begin(), middle, sum.end());
}

/// What the collective means: who has an input at a byte, and who must end up with the sum of those inputs.
struct CollectiveDefinition {
  Shape shape;
  int ranks;
  Bytes span;

  [[nodiscard]] std::int64_t bytes() const {
    if (shape.collective == Collective::AllToAll) return span.count() * ranks * ranks;
    const bool parts = has_part_per_rank(shape.collective) || shape.collective == Collective::SendRecv;
    return span.count() * (parts ? ranks : 1);
  }

  [[nodiscard]] bool has_input(Rank rank, std::int64_t byte) const {
    const std::int64_t part = byte / span.count();
    switch (shape.collective) {
      case Collective::Broadcast:
      case Collective::Scatter: return rank == shape.root;
      case Collective::AllGather:
      case Collective::Gather:
      case Collective::SendRecv: return rank == part;
      case Collective::AllToAll: return rank == part / ranks;
      default: return true;
    }
  }

  [[nodiscard]] bool wants(Rank rank, std::int64_t byte) const {
    const std::int64_t part = byte / span.count();
    switch (shape.collective) {
      case Collective::Reduce:
      case Collective::Gather: return rank == shape.root;
      case Collective::ReduceScatter:
      case Collective::Scatter:
      case Collective::AllToAll: return rank == part % ranks;
      case Collective::SendRecv: return rank == (part + 1) % ranks;
      default: return true;
    }
  }

  [[nodiscard]] Value result(std::int64_t byte) const {
    Value sum;
    for (Rank rank = 0; rank < ranks; ++rank) {
      if (has_input(rank, byte)) sum.push_back(rank);
    }
    return sum;
  }
};

class Checker {
 public:
  Checker(const Schedule& schedule, Bytes size, Bytes chunk)
      : schedule_(schedule),
        chunking_(schedule.chunking(size, chunk)),
        definition_{schedule.shape(), schedule.plan().size(), chunking_.span} {}

  std::optional<std::string> run() {
    for (int round = 0; round < schedule_.rounds(); ++round) {
      const std::vector<ScheduleTask> tasks = schedule_.tasks(round);
      for (int task = 0; task < std::ssize(tasks) && !flaw_; ++task)
        run_task(round, task, tasks[task].channel);
    }
    for (std::int64_t byte = 0; byte < definition_.bytes() && !flaw_; ++byte) {
      for (Rank rank = 0; rank < definition_.ranks; ++rank) {
        if (definition_.wants(rank, byte) && !stored_.contains({rank, byte})) {
          return fmt::format("rank {} never gets byte {}", rank, byte);
        }
      }
    }
    return flaw_;
  }

 private:
  void run_task(int round, int task, int channel) {
    streams_.clear();
    schedule_.add_streams(round, task, streams_);
    delivered_.assign(streams_.size(), {});
    consumers_.assign(streams_.size(), {});
    for (StreamId stream = 0; stream < streams_.size(); ++stream) {
      for (const StreamWait& wait : streams_.waits(stream))
        consumers_[wait.stream].push_back({stream, wait.lag, wait.window});
    }
    std::int64_t left = chunking_.steps() * streams_.size();
    for (std::int64_t before = -1; left != before;) {
      before = left;
      for (StreamId stream = 0; stream < streams_.size(); ++stream) {
        for (; can_run(stream); --left) run_step({channel, stream, done(stream)});
      }
    }
    if (left > 0) flaw_ = fmt::format("channel {} deadlocks with {} steps left", channel, left);
  }

  [[nodiscard]] std::int64_t done(StreamId stream) const { return std::ssize(delivered_[stream]); }

  [[nodiscard]] bool can_run(StreamId stream) const {
    const std::int64_t step = done(stream);
    const auto waits = streams_.waits(stream);
    const auto arrived = [&](const StreamWait& wait) { return done(wait.stream) > step - wait.lag; };
    const auto has_room = [&](const StreamWait& consumer) {
      return done(consumer.stream) > step - consumer.window + consumer.lag;
    };
    return step < chunking_.steps() && std::all_of(waits.begin(), waits.end(), arrived) &&
           std::all_of(consumers_[stream].begin(), consumers_[stream].end(), has_room);
  }

  void run_step(StepAddress at) {
    const StepContent step = schedule_.content(streams_, chunking_, at);
    Holdings sent;
    for (const StepContent::Piece& piece : step.pieces) {
      const Ranks sources = piece.from == kNoRank ? streams_.from(at.stream) : Ranks{&piece.from, 1};
      const Ranks destinations = piece.to == kNoRank ? streams_.to(at.stream) : Ranks{&piece.to, 1};
      for (std::int64_t byte = piece.range.begin; byte < piece.range.end; ++byte) {
        const Value value = value_at(sources, byte, step.adds_input, at);
        for (const Rank rank : destinations) add_into(sent[{rank, byte}], value);
        if (step.result != StepContent::Result::Partial)
          store_result(step.result, sources, destinations, byte, value);
      }
    }
    check_size(at.stream, sent);
    delivered_[at.stream].push_back(std::move(sent));
  }

  [[nodiscard]] Value value_at(Ranks sources, std::int64_t byte, bool adds_input, StepAddress at) const {
    Value value;
    for (const Rank source : sources) {
      if (adds_input && definition_.has_input(source, byte)) add_into(value, {source});
      for (const StreamWait& wait : streams_.waits(at.stream)) {
        if (at.step < wait.lag) continue;
        const Holdings& arrived = delivered_[wait.stream][at.step - wait.lag];
        if (const auto found = arrived.find({source, byte}); found != arrived.end())
          add_into(value, found->second);
      }
    }
    return value;
  }

  void store_result(StepContent::Result result, Ranks sources, Ranks destinations, std::int64_t byte,
                    const Value& value) {
    for (const Rank rank : destinations) {
      Value own = value;
      if (result == StepContent::Result::FinalWithOwn) add_into(own, {rank});
      store(rank, byte, own);
    }
    if (result == StepContent::Result::Final && sources.size() == 1) store(sources.front(), byte, value);
  }

  void store(Rank rank, std::int64_t byte, const Value& value) {
    if (!definition_.wants(rank, byte)) return;
    if (value != definition_.result(byte))
      flaw_ = fmt::format("rank {} stores a wrong value at byte {}", rank, byte);
    stored_.emplace(rank, byte);
  }

  /// The engines are charged `slices` per connection, so a step must not carry more.
  void check_size(StreamId stream, const Holdings& sent) {
    if (streams_[stream].medium == Medium::Local) return;
    const std::int64_t paths = streams_[stream].medium == Medium::Connections && !streams_[stream].paired
                                   ? std::ssize(streams_.from(stream))
                                   : 1;
    const int slices = std::max(streams_[stream].slices, streams_[stream].returned_slices);
    const std::int64_t most = chunking_.slice_of(chunking_.chunk).count() * slices * paths;
    if (std::ssize(sent) > most * std::ssize(streams_.to(stream)))
      flaw_ = fmt::format("stream {} carries too much", stream);
  }

  const Schedule& schedule_;
  Chunking chunking_;
  CollectiveDefinition definition_;
  Streams streams_;
  std::vector<std::vector<StreamWait>> consumers_;
  std::vector<std::vector<Holdings>> delivered_;
  std::set<std::pair<Rank, std::int64_t>> stored_;
  std::optional<std::string> flaw_;
};

}  // namespace

std::optional<std::string> find_flaw(const Schedule& schedule, Bytes size, Bytes chunk) {
  return Checker(schedule, size, chunk).run();
}

}  // namespace collsim::detail
