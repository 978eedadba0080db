#include "algorithms/user_schedule/step_order.hpp"

#include <algorithm>
#include <utility>

namespace collsim::detail {

StepOrder::StepOrder(const UserSchedule& schedule, const std::vector<int>& order)
    : schedule_(schedule), places_(order.size()), reached_in_(order.size()) {
  for (int place = 0; place < std::ssize(order); ++place) places_[order[place]] = place;
}

void StepOrder::reach(int step, int sought, std::vector<int>& open) {
  if (step == UserSchedule::kNone || places_[step] < places_[sought]) return;
  if (std::exchange(reached_in_[step], search_) != search_) open.push_back(step);
}

bool StepOrder::precedes(StepChunk earlier, StepChunk later) {
  if (earlier.step == later.step) return earlier.offset == later.offset;
  const int sought = earlier.step;
  ++search_;
  // The steps that have ended when `later` begins. Most waits are on one rank, so those come first.
  std::vector<int> near;
  std::vector<int> far;
  const auto finds_before = [&](int first) {
    const auto open_waits = [&](int step) {
      reach(schedule_.previous(step), sought, near);
      reach(schedule_.steps[step].awaited, sought, near);
    };
    open_waits(first);
    while (!near.empty()) {
      const int step = near.back();
      near.pop_back();
      if (schedule_.steps[step].block == schedule_.steps[sought].block) return true;
      open_waits(step);
      reach(schedule_.steps[step].sender, sought, far);
    }
    return false;
  };
  // A message is passed on chunk by chunk, so its way orders only the uses of one chunk.
  for (int step = later.step; step != UserSchedule::kNone; step = schedule_.steps[step].sender) {
    if ((step == sought && earlier.offset == later.offset) || finds_before(step)) return true;
    if (later.before_message) break;
  }
  for (std::size_t next = 0; next < far.size(); ++next) {
    const int step = far[next];
    if (schedule_.steps[step].block == schedule_.steps[sought].block || finds_before(step)) return true;
    reach(schedule_.steps[step].sender, sought, far);
  }
  return false;
}

std::vector<int> step_depths(const UserSchedule& schedule, const std::vector<int>& order) {
  std::vector<int> depths(order.size());
  const auto depth_of = [&](int step) { return step == UserSchedule::kNone ? -1 : depths[step]; };
  for (const int id : order) {
    const UserSchedule::Step& step = schedule.steps[id];
    depths[id] =
        std::max({depth_of(schedule.previous(id)), depth_of(step.awaited), depth_of(step.sender) + 1});
  }
  return depths;
}

}  // namespace collsim::detail
