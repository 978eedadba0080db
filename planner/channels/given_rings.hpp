// Rings in a given order, for a run whose log says which order NCCL found.
#pragma once

#include <string_view>

#include "planner/plan.hpp"

namespace collsim::detail {

/// A key of `job.env`, with the ranks of each channel's ring: "0 2 3 1|0 1 3 2". The readers put a user's
/// keys in capitals, so none can be this one.
inline constexpr std::string_view kRingOrderKey = "logged ring order";

/// It does not for rings on NVLink alone: on sound links, every order that NCCL would take does as well.
bool ring_order_matters(const Plan& plan);

/// Reorders the GPUs of the searched rings, and keeps their number, their speeds and their NICs. Does nothing
/// if one order is not a ring of these ranks.
void follow_given_rings(const Job& job, const Plan& plan, PlanDetail& detail);

}  // namespace collsim::detail
