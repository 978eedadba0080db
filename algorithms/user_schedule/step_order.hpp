// Which steps of a user's schedule come before which others under every timing.
#pragma once

#include <vector>

#include "spec/user_schedule.hpp"

namespace collsim::detail {

/// One of the `count` chunks that a step handles.
struct StepChunk {
  int step = UserSchedule::kNone;
  int offset = 0;
  /// This use does not wait for the step's own message.
  bool before_message = false;
};

class StepOrder {
 public:
  /// `order` has each step after those that it waits for.
  StepOrder(const UserSchedule& schedule, const std::vector<int>& order);

  /// Whether `earlier` is done before `later` begins, or is the same. A full buffer orders nothing, since its
  /// size is not the schedule's to choose.
  bool precedes(StepChunk earlier, StepChunk later);

 private:
  void reach(int step, int sought, std::vector<int>& open);

  const UserSchedule& schedule_;
  /// By step, its place in the order, and the last search that reached it.
  std::vector<int> places_;
  std::vector<std::int64_t> reached_in_;
  std::int64_t search_ = 0;
};

/// By step, the most messages that pass one after the other before it can begin.
std::vector<int> step_depths(const UserSchedule& schedule, const std::vector<int>& order);

}  // namespace collsim::detail
