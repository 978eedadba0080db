// The tuner that AWS's plugin loads with itself. It picks by the size and the number of ranks alone.
#pragma once

#include <vector>

#include "planner/choice.hpp"

namespace collsim::detail {

inline constexpr int kFewestAwsTunedNodes = 3;

/// Moves the tuner's choice to the front of NCCL's candidates, if it is loaded and has one among them.
void apply_aws_tuner(const Plan& plan, Collective collective, Bytes size, std::vector<Choice>& candidates);

}  // namespace collsim::detail
