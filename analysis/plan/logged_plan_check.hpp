// Holds our plan against the one in the log that a system was read from.
#pragma once

#include "core/notes.hpp"
#include "input/nccl_log/logged_plan.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// A warning for each difference, or an assumption that there is none. Empty if the scenario's job has
/// another number of ranks, or cannot be planned.
Notes check_logged_plan(const Scenario& scenario, const LoggedPlan& logged);

}  // namespace collsim::detail
