// Where MSCCL's runtimes refuse a file, or run it otherwise than it reads.
#pragma once

#include "spec/user_schedule.hpp"

namespace collsim::detail {

/// Adds warnings to the schedule's notes. Throws Error for a step that would make the runtimes miss a signal.
void check_runtime_rules(UserSchedule& schedule);

}  // namespace collsim::detail
