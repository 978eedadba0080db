// How many channels and threads NCCL gives one operation, and the size of its chunks.
#pragma once

#include "planner/tuning/tuner_row.hpp"

namespace collsim::detail {

/// What one of the kBufferSteps slots of a connection holds, without flags.
Bytes step_payload(const Plan& plan, Protocol protocol);

/// Leaves the estimate at zero. A tuner's channels replace NCCL's, after it has picked the threads for those.
Choice size_collective(const Plan& plan, Collective collective, Algorithm algorithm, Protocol protocol,
                       Bytes size, int tuner_channels = 0);

/// The same for a row of a tuner's file, which takes the place of AWS's tuner and so of its chunks.
Choice size_row(const Plan& plan, Collective collective, const TunerRow& row, Bytes size);

/// One transfer of `size` in a group of sends and receives.
Choice size_transfer(const Plan& plan, Bytes size);

}  // namespace collsim::detail
