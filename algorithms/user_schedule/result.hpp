// Whether a user's schedule computes its collective. It runs on symbolic values, in one order. Two steps that
// use one chunk must wait for each other unless both only read, so every other order gives the same.
#pragma once

#include <vector>

#include "spec/user_schedule.hpp"

namespace collsim::detail {

/// `order` is that of prove_progress. Throws Error, with the step at fault, for a race or a wrong output, in
/// place or out of place as the schedule claims.
void prove_result(const UserSchedule& schedule, const std::vector<int>& order, Rank root, Notes& notes);

}  // namespace collsim::detail
