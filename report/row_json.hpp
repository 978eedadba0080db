// What simulate, explain and study all say about one operation.
#pragma once

#include "analysis/simulator.hpp"
#include "report/json.hpp"

namespace collsim {

ResultJson row_json(const Row& row);
ResultJson bottleneck_json(const Bottleneck& bottleneck);
/// Null for -1.
ResultJson node_or_null(int node);

}  // namespace collsim
