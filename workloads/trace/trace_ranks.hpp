// The ranks that a trace does not show: those beside the recorded one, and those of a larger job.
#pragma once

#include <string>
#include <vector>

#include "workloads/calls.hpp"

namespace collsim::detail {

/// The groups of the same pattern as `members` that make up a job of `ranks`, or else `members` alone.
std::vector<std::vector<Rank>> with_siblings(const std::vector<Rank>& members, int ranks, Notes& notes);

/// The calls of a data-parallel job with a rank for each GPU of `scenario`: the groups that reach across the
/// job grow, and the others repeat. Throws Error, naming `origin`, unless the job fits or can grow so.
/// `obstacle` is empty, or a reason against that which `calls` do not show.
StepCalls scaled_to(const Scenario& scenario, StepCalls calls, std::string_view obstacle,
                    const std::string& origin, Notes& notes);

/// The system with so many ranks. Throws Error, naming `origin`, unless they fit one node or fill several.
Scenario cut_to(Scenario system, int ranks, const std::string& origin);

}  // namespace collsim::detail
