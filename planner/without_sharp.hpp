#pragma once

#include <string>

#include "planner/plan.hpp"

namespace collsim::detail {

/// As make_plan, for a communicator that the network denies SHARP. `cause` becomes the reason why SHARP's
/// algorithms are ruled out; warning of it is left to the caller.
Plan make_plan_without_sharp(const Cluster& cluster, const Job& job, std::vector<GpuRef> ranks,
                             SearchCache* cache, const std::string& cause);

/// What a run with SHARP is compared with. NCCL_ALGO stays, unless it asks for SHARP.
Scenario scenario_without_sharp(Scenario scenario, Notes& notes);

}  // namespace collsim::detail
