// By how much GPUs with a fault's "slowdown" stretch compute. Ranks that call each other keep the pace of the
// slowest.
#pragma once

#include <vector>

#include "spec/scenario.hpp"
#include "workloads/calls.hpp"

namespace collsim::detail {

/// Each communicator of `pipelines` has one rank of every stage, in order.
std::vector<double> slowdowns_by_stage(const Scenario& scenario, const RankGroup& pipelines, Notes& notes);

double slowdown_of_job(const Scenario& scenario, Notes& notes);

}  // namespace collsim::detail
