// Whether the thread blocks of several ranks fit on one GPU.
#pragma once

#include "planner/plan.hpp"

namespace collsim::detail {

/// Further blocks start only when others have ended.
int most_resident_blocks(const GpuPart& gpu);

void note_shared_gpus(const Job& job, const Plan& plan, const GpuPart& gpu, Notes& notes);

}  // namespace collsim::detail
