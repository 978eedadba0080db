// Which GPUs of which nodes a logged run used.
#pragma once

#include "input/nccl_tests/measured_run.hpp"

namespace collsim::detail::logs {

/// The size of the first rank's communicator according to the device list; 0 without one.
int listed_communicator_size(const MeasuredRun& run);

/// Sets the scenario's nodes, devices and communicator split. Throws Error with the cause.
void apply_layout(const MeasuredRun& run, const PossibleCollective& fit, Scenario& scenario, Notes& placed);

/// Whether its list of ranks comes back to a host.
bool has_dealt_ranks(const MeasuredRun& run);

}  // namespace collsim::detail::logs
