#pragma once

#include "input/node/draft.hpp"

namespace collsim::detail {

/// What the draft shows of its GPUs, the surest first.
std::vector<GpuSign> gpu_signs(const NodeDraft& draft);

}  // namespace collsim::detail
