#pragma once

#include "core/notes.hpp"
#include "planner/plan.hpp"

namespace collsim::detail {

/// Where a plan's ring passes a CPU, names the BIOS settings that decide its rate and that the node leaves
/// open.
void add_bios_notes(const Cluster& cluster, const Plan& plan, Collective collective, Notes& notes);

}  // namespace collsim::detail
