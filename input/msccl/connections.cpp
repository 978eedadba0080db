#include "input/msccl/connections.hpp"

#include <fmt/format.h>

#include <map>
#include <tuple>

#include "core/text.hpp"

namespace collsim::detail {
namespace {

struct ConnectionEnds {
  std::vector<int> sends;
  std::vector<int> receives;
};

void add_to_end(const UserSchedule& schedule, int step, std::vector<int>& end) {
  if (!end.empty() && schedule.steps[end.back()].block != schedule.steps[step].block) {
    schedule.blame(step, fmt::format("uses the same connection as block {}; give one of them another chan",
                                     schedule.block_of(end.back()).number));
  }
  end.push_back(step);
}

void pair_ends(UserSchedule& schedule, const ConnectionEnds& ends) {
  const std::size_t pairs = std::min(ends.sends.size(), ends.receives.size());
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    UserSchedule::Step& receive = schedule.steps[ends.receives[pair]];
    receive.sender = ends.sends[pair];
    const UserSchedule::Step& send = schedule.steps[receive.sender];
    if (send.count != receive.count) {
      schedule.blame(ends.receives[pair],
                     fmt::format("receives {}, but {} sends {}", count_of(receive.count, "chunk"),
                                 schedule.step_name(receive.sender), send.count));
    }
    schedule.blocks[receive.block].sender = send.block;
    schedule.blocks[send.block].receiver = receive.block;
  }
  if (ends.receives.size() > pairs) {
    const UserSchedule::Block& block = schedule.block_of(ends.receives[pairs]);
    schedule.blame(ends.receives[pairs],
                   fmt::format("deadlocks: no step of rank {} sends it anything on channel {}", block.from,
                               block.channel));
  }
  if (ends.sends.size() > pairs) {
    const UserSchedule::Block& block = schedule.block_of(ends.sends[pairs]);
    schedule.blame(ends.sends[pairs], fmt::format("sends what no step of rank {} receives on channel {}",
                                                  block.to, block.channel));
  }
}

}  // namespace

void connect_steps(UserSchedule& schedule) {
  std::map<std::tuple<Rank, Rank, int>, ConnectionEnds> connections;
  for (int step = 0; step < std::ssize(schedule.steps); ++step) {
    const UserSchedule::Block& block = schedule.block_of(step);
    const StepType& type = *schedule.steps[step].type;
    if (type.sends) add_to_end(schedule, step, connections[{block.rank, block.to, block.channel}].sends);
    if (type.receives)
      add_to_end(schedule, step, connections[{block.from, block.rank, block.channel}].receives);
  }
  for (const auto& [key, ends] : connections) pair_ends(schedule, ends);
}

}  // namespace collsim::detail
