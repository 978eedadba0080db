#pragma once

#include "analysis/tune/tune.hpp"

namespace collsim::detail {

/// NCCL's algorithm and protocol from 0 bytes up, as rules. They name channels only where AWS's tuner sets
/// them.
std::vector<TunerRule> own_choices(const Plan& plan, Collective collective, const DataType& dtype);

}  // namespace collsim::detail
