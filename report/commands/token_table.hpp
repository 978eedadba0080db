#pragma once

#include <string>

#include "analysis/simulate/simulate.hpp"

namespace collsim::detail {

/// What `simulate` prints for dispatch and combine, which have no table in nccl-tests.
std::string token_table(const Scenario& scenario, const SimulationResult& result);

}  // namespace collsim::detail
