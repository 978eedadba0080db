// The error terms of one row, from what its time is spent on.
#pragma once

#include <vector>

#include "predict/interval/path_costs.hpp"
#include "predict/planned_system.hpp"

namespace collsim::detail {

/// For how long the busiest link or flow of each source works.
using BusyTimes = ByErrorSource<Duration>;

void add_busy_times(BusyTimes& busy, const PathCosts& costs, double bytes);

std::vector<ErrorTerm> row_errors(const PlannedSystem& system, const Plan& plan, Collective collective,
                                  const Row& row, const BusyTimes& busy);

}  // namespace collsim::detail
