// Whether the thread blocks of several ranks fit on one GPU.
#pragma once

#include "planner/plan.hpp"

namespace collsim::detail {

/// Beyond so many, some blocks may have to share a multiprocessor, which is not modelled.
int most_uncrowded_blocks(const GpuPart& gpu);

void note_shared_gpus(const Job& job, const Plan& plan, const GpuPart& gpu, Notes& notes);

}  // namespace collsim::detail
