// Whether a user's schedule ends. Each connection has one writer and one reader, and a step that can go on
// stays able to. So it ends under every timing if it ends under one (Kahn, The Semantics of a Simple Language
// for Parallel Programming, 1974). One piece leaves all buffers empty, and so stands for any number.
#pragma once

#include <vector>

#include "algorithms/user_schedule/pieces.hpp"

namespace collsim::detail {

/// All steps, each after those that it waits for. Throws Error with the circle of waits if the schedule
/// deadlocks at a size of its own range, or at one of `sizes`.
std::vector<int> prove_progress(const UserSchedule& schedule, const Pieces& pieces,
                                const std::vector<Bytes>& sizes);

}  // namespace collsim::detail
