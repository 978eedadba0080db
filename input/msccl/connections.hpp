// A connection joins one sending and one receiving block on a channel. Its messages have no tags, so they
// are received in the order in which they were sent.
#pragma once

#include "spec/user_schedule.hpp"

namespace collsim::detail {

/// Gives blocks the other ends of their connections, and each receiving step its sender. Throws Error for a
/// step without an equal counterpart, and for two blocks at one end.
void connect_steps(UserSchedule& schedule);

}  // namespace collsim::detail
