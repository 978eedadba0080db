// The fast engine. Who shares which link is worked out once, and each size then costs one critical path.
//
// Flow f has weight w(f, l) on link l of capacity C(l). Beside a set S of flows, a step of s bytes takes c,
// and steps follow each other with the period p:
//
//   c(f) = s * max(1 / cap(f), max over its links l of (sum over g in S of w(g, l)) / C(l))
//   p(f) = max(c(f) + gap, interval + s / turn_rate, round_trip / window)
//   round_trip = c(f) + latency + c(consumer) + credit_latency
//
// The longest chain of waits travels with the first step to some flow, stays there for all K steps, and
// travels on with the last:
//
//   T = max over f of before(f) + c(f) + (K - 1) * p(f) + after(f)
//
// Take a chain of three flows whose steps cost 1, 2 and 1 us, each with a latency of 1 us. With ten steps the
// middle one decides: T = (1 + 1) + 2 + 9 * 2 + (1 + 1 + 1) = 25 us.
//
// The lower bound takes S = {f}, and the upper bound every user of f's links.
#pragma once

#include <span>
#include <vector>

#include "sim/shortcuts/contention.hpp"
#include "sim/shortcuts/timing.hpp"

namespace collsim::detail::sim {

/// Groups that follow others are timed as if all ran at once, and added up: only the bounds hold for them.
class Estimator {
 public:
  explicit Estimator(const FlowGraph& graph) : graph_(graph), contention_(analyse_contention(graph)) {}

  /// When each group ends.
  [[nodiscard]] std::vector<Timing> estimate(const GraphWork& works) const;
  /// When each range of groups ends. Range r runs from first_groups[r] up to first_groups[r + 1].
  [[nodiscard]] std::vector<Timing> estimate(const GraphWork& works,
                                             std::span<const GroupId> first_groups) const;

 private:
  /// The time that the bytes of these groups need on their busiest link: the last of them ends no earlier.
  [[nodiscard]] Duration link_bound(const GraphWork& works, GroupId first_group, GroupId end_group) const;

  const FlowGraph& graph_;
  Contention contention_;
};

}  // namespace collsim::detail::sim
