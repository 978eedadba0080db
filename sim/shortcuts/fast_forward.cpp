#include "sim/shortcuts/fast_forward.hpp"

#include <algorithm>
#include <cmath>

#include "sim/replay.hpp"

namespace collsim::detail::sim {
namespace {

/// The longer run has this many times the body of the shorter one.
constexpr int kLongerRun = 3;
/// Enough for a cycle to find its rhythm. A pipeline needs two more for each stage.
constexpr std::int64_t kSettlingSteps = 32;
/// Pipelines that follow each other average out what each has not settled.
constexpr std::int64_t kSettlingStepsInTurn = 4;

/// Groups keep their proportions, so they leave the links to each other at the same points. A cycle
/// keeps whole loops, and long ones are shortened together with their closing steps.
GraphWork with_bodies_scaled(GraphWork works, double share, bool keep_tails) {
  for (GroupWork& work : works) {
    const double kept = static_cast<double>(work.body_steps) * share;
    if (work.loop_steps > kSettlingSteps && share < 1) {
      work.closing_weight *= static_cast<double>(kSettlingSteps) / static_cast<double>(work.loop_steps);
      work.loop_steps = kSettlingSteps;
    }
    const std::int64_t unit = std::max<std::int64_t>(work.loop_steps, 1);
    if (work.body_steps > 0)
      work.body_steps = std::max(1LL, std::llround(kept / static_cast<double>(unit))) * unit;
    if (keep_tails) continue;
    work.tail_steps = 0;
    work.tail_size = Bytes();
  }
  return works;
}

}  // namespace

FastForward::Runs& FastForward::runs_for(const GraphWork& works) {
  std::vector<int> kinds = kinds_of_work(works);
  const auto found = runs_by_kinds_.find(kinds);
  if (found != runs_by_kinds_.end()) return found->second;
  Folding folding = fold(graph_, kinds);
  return runs_by_kinds_.try_emplace(std::move(kinds), std::move(folding)).first->second;
}

std::int64_t FastForward::cost(const GraphWork& works) {
  const Runs& runs = runs_for(works);
  return runs.cost(runs.folding().folded(works));
}

std::int64_t FastForward::cost_of_step(const GraphWork& works) {
  return runs_for(works).folding().graph.flow_count();
}

bool FastForward::skips(const GraphWork& works) {
  const Runs& runs = runs_for(works);
  return runs.kept_share(runs.folding().folded(works)) < 1;
}

Finishes FastForward::finishes(const GraphWork& works) {
  Runs& runs = runs_for(works);
  const Finishes folded = runs.finishes(runs.folding().folded(works));
  Finishes finishes;
  for (const int group : runs.folding().group_of) finishes.push_back(folded[group]);
  return finishes;
}

FastForward::Runs::Runs(Folding folding) : folding_(std::move(folding)), idle_links_(folding_.graph) {
  const std::vector<std::uint32_t> depths = folding_.graph.depths();
  const std::int64_t deepest = depths.empty() ? 0 : std::ranges::max(depths);
  const FlowGraph& graph = folding_.graph;
  const bool cycles =
      std::ranges::any_of(graph.groups(), [&](const FlowGroup& group) { return graph.is_cycle(group); });
  settling_steps_ = (graph.has_followers() && !cycles ? kSettlingStepsInTurn : kSettlingSteps) + 2 * deepest;
}

double FastForward::Runs::kept_share(const GraphWork& works) const {
  // The end of a group that follows others moves with their steps too.
  const auto differs = [&](const GroupWork& work) { return work.steps() != works.front().steps(); };
  if (folding_.graph.has_followers() && std::ranges::any_of(works, differs)) return 1;
  std::int64_t shortest = 0;
  for (const GroupWork& work : works) {
    if (work.body_steps <= settling_steps_) continue;
    shortest = shortest == 0 ? work.body_steps : std::min(shortest, work.body_steps);
  }
  const bool pays = shortest > settling_steps_ * kLongerRun;
  return pays ? static_cast<double>(settling_steps_) / static_cast<double>(shortest) : 1;
}

std::int64_t FastForward::Runs::cost(const GraphWork& works) const {
  const double share = kept_share(works);
  return folding_.graph.transfers(with_bodies_scaled(works, share < 1 ? share * (1 + kLongerRun) : 1, true));
}

const Finishes& FastForward::Runs::remembered(const GraphWork& works) {
  const auto found = finishes_.find(works);
  if (found != finishes_.end()) return found->second;
  // A copy is cheaper than a new model, and keeps one run's rounding out of the next.
  MaxMinRates rates = idle_links_;
  return finishes_.emplace(works, replay(folding_.graph, works, rates)).first->second;
}

Finishes FastForward::Runs::finishes(const GraphWork& works) {
  const double share = kept_share(works);
  if (share == 1) return remembered(works);
  const GraphWork shorter = with_bodies_scaled(works, share, false);
  const GraphWork longer = with_bodies_scaled(works, share * kLongerRun, false);
  // A tail of a step or so is a little more of the same. A ring's last loop has a pace of its own.
  const bool tails = std::any_of(works.begin(), works.end(), [&](const GroupWork& work) {
    return work.tail_steps * 16 > work.body_steps || work.body_steps <= settling_steps_;
  });
  Finishes finishes = remembered(tails ? with_bodies_scaled(works, share, true) : shorter);
  const Finishes& early = remembered(shorter);
  const Finishes& late = remembered(longer);
  for (std::size_t g = 0; g < works.size(); ++g) {
    if (works[g].body_steps <= settling_steps_) {
      // Too short to scale: it ends while the others are still settling, and gets a run of its own.
      GraphWork beside = longer;
      for (std::size_t other = 0; other < works.size(); ++other) {
        if (works[other].body_steps <= settling_steps_) beside[other] = works[other];
      }
      finishes[g] = remembered(beside)[g];
      continue;
    }
    const Bytes target =
        tails ? works[g].body_size * (works[g].body_steps * works[g].repeats) : works[g].bytes();
    finishes[g] += (late[g] - early[g]) * ((target - shorter[g].bytes()).as_double() /
                                           (longer[g].bytes() - shorter[g].bytes()).as_double());
  }
  return finishes;
}

}  // namespace collsim::detail::sim
