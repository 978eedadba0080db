#include "sim/shortcuts/anchoring.hpp"

#include <algorithm>

namespace collsim::detail::sim {
namespace {

/// The longest group gets `most_steps`, and the others keep their proportion to it. All steps are of the size
/// that most of them had, so that the large sizes of a sweep share one short run.
GraphWork shortened(GraphWork works, std::int64_t most_steps) {
  std::int64_t longest = 1;
  for (const GroupWork& work : works) longest = std::max(longest, work.steps());
  for (GroupWork& work : works) {
    if (work.steps() == 0) continue;
    const double share = static_cast<double>(work.steps()) / static_cast<double>(longest);
    const auto steps = std::clamp<std::int64_t>(
        static_cast<std::int64_t>(share * static_cast<double>(most_steps)), 1, work.steps());
    const auto repeats = std::clamp<std::int64_t>(steps / work.steps_per_repeat(), 1, work.repeats);
    work = {.body_steps = std::min(steps, work.steps_per_repeat()),
            .body_size = work.body_steps > 0 ? work.body_size : work.tail_size,
            .repeats = static_cast<int>(repeats),
            .pause = work.pause,
            .closing_together = work.closing_together,
            .delay = work.delay};
  }
  return works;
}

}  // namespace

std::vector<Timing> anchored_estimate(const FlowGraph& graph, const Estimator& estimator, FastForward& replay,
                                      const GraphWork& works, std::span<const GroupId> first_groups,
                                      std::int64_t budget) {
  std::vector<Timing> timings = estimator.estimate(works, first_groups);
  const std::int64_t affordable = budget / std::max<std::int64_t>(1, replay.cost_of_step(works));
  if (affordable == 0) return timings;
  const GraphWork anchor = shortened(works, affordable);
  const std::vector<Timing> estimated = estimator.estimate(anchor, first_groups);
  const Finishes replayed = last_of_each(replay.finishes(anchor), first_groups);
  for (std::size_t range = 0; range < timings.size(); ++range) {
    const GroupId first = first_groups[range];
    if (first == first_groups[range + 1] || works[first].steps() == 0) continue;
    Timing& timing = timings[range];
    Duration error = replayed[range] - estimated[range].time;
    if (graph.is_cycle(graph.groups()[first]))
      error = error * ((timing.time - works[first].delay) / (estimated[range].time - works[first].delay));
    timing.time = std::clamp(timing.time + error, timing.lower, timing.upper);
  }
  return timings;
}

}  // namespace collsim::detail::sim
