#pragma once

#include "workloads/model/pipeline.hpp"

namespace collsim::detail {

/// At its peak, on the stage that needs the most.
GpuMemory fullest_gpu(const Pipeline& pipeline, const Parameters& parameters);

/// How many of a stage's parameters one GPU updates.
double updated_parameters(const Pipeline& pipeline, int stage);

}  // namespace collsim::detail
