#include "algorithms/user_schedule/progress.hpp"

#include <fmt/format.h>

#include <map>
#include <numeric>

#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

/// Runs one piece, with as many messages under way as the buffers hold.
class BufferedRun {
 public:
  BufferedRun(const UserSchedule& schedule, int messages_per_buffer, int chunks_per_message)
      : schedule_(schedule),
        messages_per_buffer_(messages_per_buffer),
        chunks_per_message_(chunks_per_message) {
    for (const UserSchedule::Block& block : schedule.blocks) states_.push_back({block.first_step});
  }

  /// The steps in the order in which they ended. `when` qualifies the message of a deadlock.
  std::vector<int> run(const std::string& when) && {
    std::vector<int> woken(states_.size());
    std::iota(woken.begin(), woken.end(), 0);
    while (!woken.empty()) {
      const int block = woken.back();
      woken.pop_back();
      bool moved = false;
      for (; !is_done(block); moved = true) {
        if (const int other = wait_of(block).block; other != UserSchedule::kNone) {
          states_[other].waiting.push_back(block);
          break;
        }
        pass_message(block);
      }
      if (!moved) continue;
      woken.insert(woken.end(), states_[block].waiting.begin(), states_[block].waiting.end());
      states_[block].waiting.clear();
    }
    for (int block = 0; block < std::ssize(states_); ++block) {
      if (!is_done(block)) report_circle(block, when);
    }
    return std::move(order_);
  }

 private:
  struct State {
    int step = 0;
    /// Of the current step.
    int chunks_done = 0;
    int sent = 0;
    int received = 0;
    std::vector<int> waiting;
  };
  struct Wait {
    int block = UserSchedule::kNone;
    std::string_view what;
  };

  [[nodiscard]] bool is_done(int block) const {
    return states_[block].step == schedule_.blocks[block].end_step;
  }

  [[nodiscard]] Wait wait_of(int id) const {
    const State& state = states_[id];
    const UserSchedule::Block& block = schedule_.blocks[id];
    const UserSchedule::Step& step = schedule_.steps[state.step];
    if (step.awaited != UserSchedule::kNone) {
      if (const int other = schedule_.steps[step.awaited].block; states_[other].step <= step.awaited)
        return {other, "a signal from"};
    }
    if (step.type->receives && states_[block.sender].sent == state.received)
      return {block.sender, "data from"};
    if (step.type->sends && state.sent - states_[block.receiver].received == messages_per_buffer_)
      return {block.receiver, "room in its buffer to"};
    return {};
  }

  void pass_message(int block) {
    State& state = states_[block];
    const UserSchedule::Step& step = schedule_.steps[state.step];
    state.sent += step.type->sends ? 1 : 0;
    state.received += step.type->receives ? 1 : 0;
    state.chunks_done += chunks_per_message_;
    if (state.chunks_done < step.count) return;
    state.chunks_done = 0;
    order_.push_back(state.step++);
  }

  /// Each send has its receive, so a stuck block waits for another stuck one, and that leads into a circle.
  [[noreturn]] void report_circle(int start, const std::string& when) const {
    constexpr int kWaitsNamed = 4;
    for (std::vector<bool> seen(states_.size()); !seen[start]; start = wait_of(start).block)
      seen[start] = true;
    std::string circle;
    bool full = false;
    int block = start;
    for (int waits = 0; waits == 0 || block != start; ++waits) {
      const Wait wait = wait_of(block);
      full = full || wait.what.starts_with("room");
      block = wait.block;
      if (waits == kWaitsNamed) circle += ", and so on in a circle";
      if (waits >= kWaitsNamed) continue;
      circle += fmt::format("{} waits for {} {}", waits == 0 ? "it" : ", which", wait.what,
                            schedule_.step_name(states_[block].step));
    }
    if (full) {
      circle += fmt::format("; with {} a connection's buffer holds {} messages", name_of(schedule_.protocol),
                            messages_per_buffer_);
    }
    schedule_.blame(states_[start].step, fmt::format("deadlocks{}: {}", when, circle));
  }

  const UserSchedule& schedule_;
  int messages_per_buffer_;
  int chunks_per_message_;
  std::vector<State> states_;
  std::vector<int> order_;
};

}  // namespace

std::vector<int> prove_progress(const UserSchedule& schedule, const Pieces& pieces,
                                const std::vector<Bytes>& sizes) {
  const int largest_step = std::ranges::max(schedule.steps, {}, &UserSchedule::Step::count).count;
  // A size matters only by the chunks that it puts into a message. This has the least size for each number.
  std::map<int, Bytes, std::greater<>> packings;
  const auto add = [&](Bytes size) {
    const int chunks = std::min(largest_step, pieces.chunks_per_message(chunk_size(schedule, size)));
    Bytes& least = packings.try_emplace(chunks, size).first->second;
    least = std::min(least, size);
  };
  for (const Bytes size : sizes) add(size);
  add(schedule.min_size);
  for (int chunks = 2; chunks <= largest_step; ++chunks) {
    const Bytes too_large = pieces.piece / chunks * schedule.chunks + Bytes(1);
    if (too_large >= schedule.min_size && too_large <= schedule.max_size) add(too_large);
  }

  std::vector<int> order;
  for (const auto& [chunks, size] : packings) {
    throw_if_stopped();
    const std::string when =
        chunks == largest_step ? ""
                               : fmt::format(" at {} bytes, where a message holds only {} of a step's chunks",
                                             size.count(), chunks);
    order = BufferedRun(schedule, pieces.messages_per_buffer, chunks).run(when);
  }
  return order;
}

}  // namespace collsim::detail
