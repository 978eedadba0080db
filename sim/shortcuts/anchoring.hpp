// An estimate F, corrected by its error against a replay R that has only k of the K steps:
//
//   pipeline   T(K) = F(K) + R(k) - F(k)
//   cycle      T(K) = F(K) * R(k) / F(k)
//
// A pipeline's error lies in how it fills, and a cycle's comes again with every step. At k = K both give R,
// so a curve has no step where replay hands over to anchoring.
#pragma once

#include "sim/shortcuts/estimate.hpp"
#include "sim/shortcuts/fast_forward.hpp"

namespace collsim::detail::sim {

/// As Estimator::estimate. The short replay has at most `budget` transfers.
std::vector<Timing> anchored_estimate(const FlowGraph& graph, const Estimator& estimator, FastForward& replay,
                                      const GraphWork& works, std::span<const GroupId> first_groups,
                                      std::int64_t budget);

}  // namespace collsim::detail::sim
