#include "predict/engine_choice.hpp"

#include <algorithm>
#include <optional>

#include "sim/fast/anchored.hpp"
#include "sim/replay/replay.hpp"
#include "sim/simgrid/simgrid.hpp"

namespace collsim::detail {
namespace {

/// The transfers that `auto` replays for one size, up to this many GPUs and beyond.
constexpr int kCloselyFollowedRanks = 512;
constexpr std::int64_t kCloseBudget = 300'000;
constexpr std::int64_t kLargeBudget = 50'000;
/// Overlapping iterations get less, since they are run twice, in two lengths.
constexpr std::int64_t kRepeatedBudget = 100'000;
/// So few transfers take no longer to replay than to build, and an estimate is at its worst on them.
constexpr std::int64_t kFewTransfers = 2'000;
/// Bounds this far apart leave an estimate in doubt, which is worth a folded replay of a few more.
constexpr double kWideBounds = 1.2;
constexpr std::int64_t kFewFoldedTransfers = 4'000;
/// A replay of more transfers is left out if the fast engine's bounds are this close.
constexpr std::int64_t kTriflingCost = 20'000;
constexpr double kCloseBounds = 1.02;

bool bounds_within(const std::vector<sim::Timing>& timings, double ratio) {
  return std::ranges::all_of(timings,
                             [&](const sim::Timing& timing) { return timing.upper <= timing.lower * ratio; });
}

}  // namespace

struct EngineChoice::Engines {
  explicit Engines(const sim::FlowGraph& graph) : graph(graph), replay(graph) {}

  /// Made on first use, since it prepares the graph.
  sim::FastEngine& fast() { return prepared ? *prepared : prepared.emplace(graph); }

  const sim::FlowGraph& graph;
  sim::FastForward replay;
  std::optional<sim::FastEngine> prepared;
};

EngineChoice::EngineChoice(const Flows& flows, Engine asked, int ranks)
    : flows_(flows), asked_(asked), ranks_(ranks), engines_(std::make_unique<Engines>(flows.graph)) {}

EngineChoice::~EngineChoice() = default;

std::int64_t EngineChoice::budget(const sim::GraphWork& works) const {
  const auto repeats = [](const sim::GroupWork& work) { return work.repeats > 1; };
  if (ranks_ <= kCloselyFollowedRanks)
    return std::ranges::any_of(works, repeats) ? kRepeatedBudget : kCloseBudget;
  // Folding a graph costs about as much as replaying a step of it.
  return flows_.graph.flow_count() <= kLargeBudget ? kLargeBudget : 0;
}

Engine EngineChoice::engine_for(const std::vector<JobWork>& per_job) {
  if (asked_ != Engine::Auto) return asked_;
  const sim::GraphWork works = flows_.works(per_job);
  if (!sim::start_together(works)) return Engine::Replay;
  if (budget(works) == 0) return Engine::Fast;
  const std::int64_t cost = engines_->replay.cost(works);
  if (cost <= kTriflingCost) return Engine::Replay;
  if (cost > budget(works)) return Engine::Fast;
  const std::vector<sim::Timing> estimates = engines_->fast().run(works, flows_.first_groups);
  return bounds_within(estimates, kCloseBounds) ? Engine::Fast : Engine::Replay;
}

bool EngineChoice::replay_is_better(const sim::GraphWork& works, const std::vector<sim::Timing>& estimates) {
  // A replay would not see the load of the flows that a skeleton leaves out.
  if (!flows_.graph.whole_loads().empty()) return false;
  // Batches of sends have bounds but no critical path. Their flows are few.
  if (!sim::start_together(works) || flows_.graph.transfers(works) <= kFewTransfers) return true;
  return !bounds_within(estimates, kWideBounds) && flows_.graph.flow_count() <= kFewTransfers &&
         engines_->replay.cost(works) <= kFewFoldedTransfers;
}

std::vector<sim::Timing> EngineChoice::estimate(const sim::GraphWork& works) {
  std::vector<sim::Timing> timings = engines_->fast().run(works, flows_.first_groups);
  if (replay_is_better(works, timings)) {
    const std::vector<sim::Timing> replayed = engines_->replay.run(works, flows_.first_groups);
    for (std::size_t job = 0; job < timings.size(); ++job)
      timings[job].time = std::clamp(replayed[job].time, timings[job].lower, timings[job].upper);
    return timings;
  }
  if (asked_ != Engine::Auto || budget(works) == 0 || bounds_within(timings, kCloseBounds)) return timings;
  return sim::AnchoredEngine(flows_.graph, engines_->fast(), engines_->replay, budget(works))
      .run(works, flows_.first_groups);
}

std::vector<sim::Timing> EngineChoice::run(const std::vector<JobWork>& per_job, Engine engine) {
  const sim::GraphWork works = flows_.works(per_job);
  if (engine == Engine::Fast) return estimate(works);
  if (engine == Engine::SimGrid) return sim::SimgridEngine(flows_.graph).run(works, flows_.first_groups);
  if (asked_ == Engine::Auto) return engines_->replay.run(works, flows_.first_groups);
  return sim::ReplayEngine(flows_.graph).run(works, flows_.first_groups);
}

}  // namespace collsim::detail
