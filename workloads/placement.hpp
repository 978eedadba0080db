// Where a step's ranks lie on the system.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "predict/simulator.hpp"
#include "workloads/calls.hpp"

namespace collsim::detail {

int ranks_of(const Scenario& scenario);
/// In how many NVLink domains the ranks lie.
int domains_spanned(const Scenario& scenario, const std::vector<Rank>& ranks);

/// Throws Error unless the system has this many. `subject` leads up to their number: "the trace ran on".
void require_rank_per_gpu(const Scenario& scenario, double ranks, const std::string& place,
                          std::string_view subject);

std::vector<Communicator> gpus_of_group(const Scenario& scenario, const RankGroup& group);

/// Communicators that share nodes form a set. Of sets that are alike and share no link, this keeps the first.
/// Returns for each communicator that is left how many it stands for.
std::vector<int> keep_distinct(const Scenario& scenario, std::vector<Communicator>& communicators);

/// Of groups that leave their NVLink domain though another layout would keep them in it.
void warn_of_straddling(const Scenario& scenario, const StepCalls& calls, Notes& notes);

}  // namespace collsim::detail
