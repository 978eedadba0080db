// Calls of a step in which ranks send different amounts.
#pragma once

#include <optional>
#include <span>

#include "predict/planned_system.hpp"
#include "spec/traffic_matrix.hpp"
#include "workloads/link_shares.hpp"

namespace collsim::detail {

struct UnevenCall {
  Row row;
  CallOnLinks on_links;
};

/// The communicators of `plans` send the matrix at once. With `seen_from`, the call ends with that member's
/// own messages.
UnevenCall time_uneven_call(const PlannedSystem& system, std::span<const Plan> plans,
                            const TrafficMatrix& matrix, std::optional<Rank> seen_from = {});

}  // namespace collsim::detail
