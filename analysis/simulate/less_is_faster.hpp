#pragma once

#include "predict/simulator.hpp"

namespace collsim::detail {

/// NCCL's defaults can make a system with a fault, fewer NICs or slower ones beat the whole one. If `row`
/// does, this says why, and which variable gives the whole one its due.
void warn_if_less_is_faster(const Simulator& simulator, const Row& row, const Options& options, Notes& notes);

}  // namespace collsim::detail
