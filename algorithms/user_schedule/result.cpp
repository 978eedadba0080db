#include "algorithms/user_schedule/result.hpp"

#include <fmt/format.h>

#include <bitset>
#include <numeric>

#include "algorithms/user_schedule/step_order.hpp"
#include "core/error.hpp"
#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

class SymbolicRun {
 public:
  SymbolicRun(const UserSchedule& schedule, StepOrder& order, Rank root, bool in_place)
      : schedule_(schedule),
        order_(order),
        root_(root),
        in_place_(in_place),
        part_(schedule.chunks / schedule.ranks),
        sets_(schedule.ranks),
        sent_(schedule.steps.size()) {
    for (Rank rank = 0; rank < schedule.ranks; ++rank) {
      const std::array<int, 3>& sizes = schedule.buffers[rank];
      memory_.emplace_back(std::accumulate(sizes.begin(), sizes.end(), 0));
      sets_[rank].set(rank);
      if (is(Collective::Broadcast) && rank != root) continue;
      for (int index = 0; index < sizes.front(); ++index)
        cell(rank, {Buffer::Input, index}).value = {.input = index, .ranks = rank};
    }
  }

  void run(int id, Notes& notes) {
    const UserSchedule::Step& step = schedule_.steps[id];
    const StepType& type = *step.type;
    const std::vector<Value> received = type.receives ? std::move(sent_[step.sender]) : std::vector<Value>();
    // With LL and LL128 a thread asks for its own data first, and then polls the message.
    const bool reads_early = type.receives && schedule_.protocol != Protocol::Simple;
    for (int offset = 0; offset < step.count; ++offset) {
      const StepChunk use{id, offset};
      const Chunk destination{step.destination.buffer, step.destination.index + offset};
      std::optional<Value> sum;
      const auto add = [&](const Value& term) { sum = sum ? sum_of(*sum, term, id) : term; };
      if (type.receives) add(received[offset]);
      if (type.reads_source)
        add(read({id, offset, reads_early}, {step.source.buffer, step.source.index + offset}));
      if (type.reads_destination) add(read(use, destination));
      if (type.stores) write(use, destination, sum.value_or(Value()));
      if (type.sends) sent_[id].push_back(sum.value_or(Value()));
    }
    if (!in_place_ && type.stores && step.destination.buffer == Buffer::Input)
      notes.warn("schedule-writes-input",
                 "out of place the schedule overwrites its input, which NCCL never does");
  }

  void check_outputs() {
    for (Rank rank = 0; rank < schedule_.ranks; ++rank) {
      if (is(Collective::Reduce) && rank != root_) continue;
      for (int index = 0; index < schedule_.buffers[rank][1]; ++index) check_output(rank, index);
    }
  }

 private:
  using Buffer = UserSchedule::Buffer;
  using Chunk = UserSchedule::Chunk;
  using RankSet = std::bitset<UserSchedule::kMostRanks>;
  static constexpr int kNone = UserSchedule::kNone;

  /// The sum of one input chunk over some ranks. Or else a value that no later step can make right, which
  /// does harm only if it reaches an output.
  struct Value {
    enum class Flaw { None, Unwritten, Mixed, Twice };
    int input = kNone;
    /// An index into `sets_`.
    int ranks = kNone;
    Flaw flaw = Flaw::None;
    int culprit = kNone;
    /// The chunk that was unwritten, the other input chunk, or the rank that came twice.
    Chunk subject;
  };
  struct Cell {
    Value value;
    StepChunk writer;
    std::vector<StepChunk> readers;
  };

  [[nodiscard]] bool is(Collective collective) const { return schedule_.collective == collective; }

  /// In place, the smaller of the user's buffers is the rank's part of the larger.
  Cell& cell(Rank rank, Chunk chunk) {
    const auto [inputs, outputs, scratch] = schedule_.buffers[rank];
    int first = 0;
    if (chunk.buffer == Buffer::Scratch) {
      first = inputs + outputs;
    } else if (!in_place_) {
      first = chunk.buffer == Buffer::Output ? inputs : 0;
    } else if (is(chunk.buffer == Buffer::Input ? Collective::AllGather : Collective::ReduceScatter)) {
      first = rank * part_;
    }
    return memory_[rank][first + chunk.index];
  }

  void require_after(StepChunk use, std::string_view action, Chunk chunk, StepChunk other,
                     std::string_view other_action) {
    if (other.step == kNone || order_.precedes(other, use)) return;
    if (other.step == use.step) schedule_.blame(use.step, "has a source and a destination that overlap");
    const std::string_view when = use.before_message ? " before its message arrives" : "";
    schedule_.blame(use.step, fmt::format("{} {}{}, and {} {} it, but neither waits for the other{}", action,
                                          chunk_name(chunk), when, schedule_.step_name(other.step),
                                          other_action, mode()));
  }

  Value read(StepChunk use, Chunk chunk) {
    Cell& held = cell(schedule_.block_of(use.step).rank, chunk);
    require_after(use, "reads", chunk, held.writer, "writes");
    held.readers.push_back(use);
    if (held.value.input != kNone || held.value.flaw != Value::Flaw::None) return held.value;
    return {.flaw = Value::Flaw::Unwritten, .culprit = use.step, .subject = chunk};
  }

  void write(StepChunk use, Chunk chunk, const Value& value) {
    Cell& held = cell(schedule_.block_of(use.step).rank, chunk);
    require_after(use, "writes", chunk, held.writer, "writes");
    for (const StepChunk reader : held.readers) require_after(use, "writes", chunk, reader, "reads");
    held = {value, use};
  }

  static Rank first_of(const RankSet& ranks) {
    Rank rank = 0;
    while (!ranks[rank]) ++rank;
    return rank;
  }

  Value sum_of(const Value& a, const Value& b, int step) {
    using enum Value::Flaw;
    if (a.flaw != None || b.flaw != None) return a.flaw != None ? a : b;
    if (a.input != b.input) return {a.input, kNone, Mixed, step, {.index = b.input}};
    if (const RankSet both = sets_[a.ranks] & sets_[b.ranks]; both.any())
      return {a.input, kNone, Twice, step, {.index = first_of(both)}};
    sets_.push_back(sets_[a.ranks] | sets_[b.ranks]);
    return {a.input, static_cast<int>(sets_.size() - 1)};
  }

  /// The input chunk that an output chunk holds, and of which ranks.
  [[nodiscard]] std::pair<int, RankSet> wanted(Rank rank, int index) const {
    const RankSet all = ~RankSet() >> (UserSchedule::kMostRanks - schedule_.ranks);
    if (is(Collective::AllGather)) return {index % part_, sets_[index / part_]};
    if (is(Collective::AllToAll)) return {rank * part_ + index % part_, sets_[index / part_]};
    if (is(Collective::ReduceScatter)) return {rank * part_ + index, all};
    return {index, is(Collective::Broadcast) ? sets_[root_] : all};
  }

  static std::string flaw_text(const Value& value) {
    if (value.flaw == Value::Flaw::Unwritten)
      return fmt::format("reads {} before anything is written to it", chunk_name(value.subject));
    if (value.flaw == Value::Flaw::Mixed)
      return fmt::format("adds input chunk {} to input chunk {}", value.subject.index, value.input);
    return fmt::format("adds rank {}'s input chunk {} a second time", value.subject.index, value.input);
  }

  void check_output(Rank rank, int index) {
    const Cell& held = cell(rank, {Buffer::Output, index});
    const Value& value = held.value;
    const auto [input, ranks] = wanted(rank, index);
    if (value.flaw != Value::Flaw::None) {
      schedule_.blame(value.culprit, fmt::format("{}, which spoils output chunk {} of rank {}{}",
                                                 flaw_text(value), index, rank, mode()));
    }
    if (value.input == input && sets_[value.ranks] == ranks) return;
    if (held.writer.step == kNone) {
      throw Error(schedule_.origin,
                  fmt::format("rank {} has no block with a step that writes its output chunk {}{}", rank,
                              index, mode()));
    }
    const RankSet& has = sets_[value.ranks];
    std::string wrong = fmt::format("input chunk {} instead of {}", value.input, input);
    if (value.input == input) {
      wrong = (ranks & ~has).any() ? fmt::format("nothing from rank {}", first_of(ranks & ~has))
                                   : fmt::format("rank {}'s data added", first_of(has & ~ranks));
    }
    schedule_.blame(held.writer.step, fmt::format("leaves output chunk {} with {}{}", index, wrong, mode()));
  }

  /// What the file leaves open about this run.
  [[nodiscard]] std::string mode() const {
    std::string text;
    if (schedule_.in_place && schedule_.out_of_place)
      text = in_place_ ? " when it runs in place" : " when it runs out of place";
    if (is(Collective::Broadcast) || is(Collective::Reduce))
      text += fmt::format("; the job's root is rank {}", root_);
    return text;
  }

  const UserSchedule& schedule_;
  StepOrder& order_;
  Rank root_;
  bool in_place_;
  /// The chunks of a rank's part, in a collective that has parts.
  int part_;
  /// It begins with each rank alone.
  std::vector<RankSet> sets_;
  /// By rank.
  std::vector<std::vector<Cell>> memory_;
  /// By step, until it is received.
  std::vector<std::vector<Value>> sent_;
};

}  // namespace

void prove_result(const UserSchedule& schedule, const std::vector<int>& order, Rank root, Notes& notes) {
  StepOrder step_order(schedule, order);
  for (const bool in_place : {true, false}) {
    if (!(in_place ? schedule.in_place : schedule.out_of_place)) continue;
    SymbolicRun run(schedule, step_order, root, in_place);
    for (const int step : order) {
      throw_if_stopped();
      run.run(step, notes);
    }
    if (schedule.collective) run.check_outputs();
  }
}

}  // namespace collsim::detail
