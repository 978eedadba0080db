// Once a run has found its rhythm, its time grows in proportion to its steps. So replays R of k and 3k steps
// give the time of all K:
//
//   T(K) = R(k) + (R(3k) - R(k)) * (K - k) / 2k
#pragma once

#include <map>

#include "sim/rates/max_min.hpp"
#include "sim/shortcuts/folding.hpp"

namespace collsim::detail::sim {

/// Replays the folded graph, and skips the middle of a long run. Runs are remembered, since the large sizes
/// of a sweep all need the same ones.
class FastForward {
 public:
  explicit FastForward(const FlowGraph& graph) : graph_(graph) {}

  /// The transfers that `finishes` would replay if it remembered nothing.
  [[nodiscard]] std::int64_t cost(const GraphWork& works);
  /// The same for one step of every flow.
  [[nodiscard]] std::int64_t cost_of_step(const GraphWork& works);
  /// Whether `finishes` would skip any step.
  [[nodiscard]] bool skips(const GraphWork& works);
  Finishes finishes(const GraphWork& works);

 private:
  /// Its work and its results are by the groups of the folded graph.
  class Runs {
   public:
    explicit Runs(Folding folding);
    [[nodiscard]] const Folding& folding() const { return folding_; }
    [[nodiscard]] std::int64_t cost(const GraphWork& works) const;
    /// The share of every body that the shorter run keeps; 1 where skipping would not pay.
    [[nodiscard]] double kept_share(const GraphWork& works) const;
    Finishes finishes(const GraphWork& works);

   private:
    const Finishes& remembered(const GraphWork& works);

    Folding folding_;
    MaxMinRates idle_links_;
    /// Enough steps to fill the pipeline and reach its rhythm.
    std::int64_t settling_steps_ = 0;
    std::map<GraphWork, Finishes> finishes_;
  };

  Runs& runs_for(const GraphWork& works);

  const FlowGraph& graph_;
  std::map<std::vector<int>, Runs> runs_by_kinds_;
};

}  // namespace collsim::detail::sim
