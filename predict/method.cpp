#include "predict/method.hpp"

#include <algorithm>
#include <optional>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "sim/rates/simgrid.hpp"
#include "sim/replay.hpp"
#include "sim/shortcuts/anchoring.hpp"
#include "sim/shortcuts/steady_pauses.hpp"

namespace collsim::detail {
namespace {

/// What an engine spends before it settles for an estimate.
struct Effort {
  /// A larger job gets flows only for its skeleton.
  int ranks;
  /// A larger graph is not even folded, which costs as much as replaying a few steps of it.
  sim::FlowId flows;
  /// An estimate whose bounds lie within this ratio will do.
  double bounds;
  /// The folded transfers to replay for one size.
  std::int64_t transfers;
};
constexpr Effort kAutoEffort{4096, 400'000, 1.02, 300'000};
constexpr Effort kFastEffort{2048, 2'000, 1.2, 4'000};

/// So few transfers take no longer to replay than to build, and an estimate is at its worst on them.
constexpr std::int64_t kFewTransfers = 2'000;
/// `auto` replays so few folded ones without asking for an estimate.
constexpr std::int64_t kFewFoldedTransfers = 20'000;
/// A shorter run anchors nothing, so `auto` replays this many steps of a graph of any size. Wide bounds mean
/// that a deep pipeline is still filling, and the run must outlast that.
constexpr std::int64_t kAnchorSteps = 16;
constexpr double kWideBounds = 1.15;
constexpr std::int64_t kAnchorStepsWhileFilling = 32;
/// No short cut is exact in a lossless fabric, so `auto` replays it in full if it can. Each transfer through
/// the fabric may change the rates of all others there.
bool can_replay_pauses(const sim::FlowGraph& graph, const sim::GraphWork& works) {
  constexpr double kMostRates = 2e6;
  double flows = 0;
  double transfers = 0;
  for (std::size_t g = 0; g < works.size(); ++g) {
    for (sim::FlowId flow = graph.groups()[g].first; flow < graph.groups()[g].end; ++flow) {
      if (graph.feeds(flow).empty()) continue;
      ++flows;
      transfers += static_cast<double>(works[g].steps());
    }
  }
  return flows * transfers <= kMostRates && graph.transfers(works) <= kAutoEffort.transfers;
}

/// Repeats that drain are all alike, so the short cuts time one.
std::vector<ChannelWork> with_one_draining_repeat(std::vector<ChannelWork> works) {
  for (ChannelWork& work : works) {
    if (work.channel.drains) work.channel.repeats = 1;
  }
  return works;
}

const Effort& effort_of(Engine asked) { return asked == Engine::Fast ? kFastEffort : kAutoEffort; }

}  // namespace

bool may_approximate(Engine asked, int ranks) { return ranks > effort_of(asked).ranks; }

bool samples_rounds(Engine asked, int rounds) {
  // So many rounds hold an alltoall of 4,096 GPUs.
  constexpr int kFewRounds = 8;
  return !moves_everything(asked) && rounds > kFewRounds;
}

Engine engine_of(Method method, Engine asked) {
  if (asked != Engine::Auto) return asked;
  return method <= Method::FastForward ? Engine::Replay : Engine::Fast;
}

std::int64_t uneven_budget(const sim::FlowGraph& graph) {
  // Nothing folds, and each step may change the rate of many flows.
  constexpr double kUnevenWork = 2e9;
  return std::min(kAutoEffort.transfers, static_cast<std::int64_t>(kUnevenWork / graph.flow_count()));
}

Method uneven_method(Engine asked, const sim::FlowGraph& graph, const sim::GraphWork& works) {
  if (asked != Engine::Auto) return moves_everything(asked) ? Method::None : Method::Fluid;
  if (graph.is_lossless()) return can_replay_pauses(graph, works) ? Method::None : Method::Fluid;
  if (graph.transfers(works) <= uneven_budget(graph)) return Method::None;
  return uneven_budget(graph) >= kAnchorSteps / 2 * graph.flow_count() ? Method::Anchoring : Method::Fluid;
}

struct FlowTimer::Prepared {
  explicit Prepared(const Flows& flows) : flows(flows), folded(flows.graph) {}

  /// Made on first use, since it analyses the graph.
  const sim::Estimator& estimator() { return analysed ? *analysed : analysed.emplace(flows.graph); }

  /// Choosing a method and running it ask for the same one.
  const std::vector<sim::Timing>& estimate(const sim::GraphWork& works) {
    if (last_estimate.empty() || works != last_estimated) {
      last_estimate = estimator().estimate(works, flows.first_groups);
      last_estimated = works;
    }
    return last_estimate;
  }

  const Flows& flows;
  sim::FastForward folded;
  std::optional<sim::Estimator> analysed;
  sim::GraphWork last_estimated;
  std::vector<sim::Timing> last_estimate;
};

FlowTimer::FlowTimer(const Flows& flows, Engine asked)
    : flows_(flows), asked_(asked), prepared_(std::make_unique<Prepared>(flows)) {}

FlowTimer::~FlowTimer() = default;

Method FlowTimer::choose(const std::vector<ChannelWork>& per_communicator) {
  if (moves_everything(asked_)) return Method::None;
  const sim::FlowGraph& graph = flows_.graph;
  if (!graph.is_lossless() || flows_.approximate) return choose_short_cut(per_communicator);
  const bool replays = asked_ == Engine::Auto && can_replay_pauses(graph, flows_.works(per_communicator));
  return replays ? Method::None : Method::Estimate;
}

Method FlowTimer::choose_short_cut(const std::vector<ChannelWork>& per_communicator) {
  if (flows_.approximate) return Method::Skeleton;
  const sim::FlowGraph& graph = flows_.graph;
  const sim::GraphWork works = flows_.works(with_one_draining_repeat(per_communicator));
  const auto folded_replay = [&] {
    return prepared_->folded.skips(works) ? Method::FastForward : Method::Folding;
  };
  // Batches of sends that follow each other have bounds but no critical path. Their flows are few.
  if (graph.has_followers() || graph.transfers(works) <= kFewTransfers) return folded_replay();
  if (graph.flow_count() > effort_of(asked_).flows) return Method::Estimate;
  if (asked_ == Engine::Auto && prepared_->folded.cost(works) <= kFewFoldedTransfers) return folded_replay();
  if (bounds_within(works, effort_of(asked_).bounds)) return Method::Estimate;
  if (prepared_->folded.cost(works) <= budget(works)) return folded_replay();
  return asked_ == Engine::Auto ? Method::Anchoring : Method::Estimate;
}

std::int64_t FlowTimer::budget(const sim::GraphWork& works) {
  if (asked_ == Engine::Fast) return kFastEffort.transfers;
  // Iterations that overlap are replayed twice: n of them, and then 2n.
  const bool repeats =
      std::ranges::any_of(works, [](const sim::GroupWork& work) { return work.repeats > 1; });
  const std::int64_t steps = bounds_within(works, kWideBounds) ? kAnchorSteps : kAnchorStepsWhileFilling;
  return std::max(kAutoEffort.transfers / (repeats ? 3 : 1), steps * prepared_->folded.cost_of_step(works));
}

bool FlowTimer::bounds_within(const sim::GraphWork& works, double ratio) {
  return std::ranges::all_of(prepared_->estimate(works),
                             [&](const sim::Timing& timing) { return timing.upper <= timing.lower * ratio; });
}

sim::Finishes FlowTimer::replay(const sim::GraphWork& works, Method method,
                                const std::function<void(double)>& progress) {
  if (method != Method::None) return prepared_->folded.finishes(works);
  const auto transfers = static_cast<double>(std::max<std::int64_t>(1, flows_.graph.transfers(works)));
  sim::Observer observer;
  if (progress)
    observer.progress = [&](std::int64_t steps) { progress(static_cast<double>(steps) / transfers); };
  return asked_ == Engine::SimGrid ? sim::replay_with_simgrid(flows_.graph, works, observer)
                                   : sim::replay(flows_.graph, works, observer);
}

std::vector<sim::Timing> FlowTimer::run(const std::vector<ChannelWork>& per_communicator, Method method,
                                        const std::function<void(double)>& progress) {
  if (!flows_.graph.is_lossless()) return run_by(per_communicator, method, progress);
  if (asked_ == Engine::SimGrid)
    throw Error("--engine simgrid",
                "SimGrid has no pauses; use --engine replay where congestion_control is false");
  if (method == Method::None) return run_by(per_communicator, method, progress);
  auto limited = sim::with_steady_pauses(flows_.graph, flows_.works(per_communicator), flows_.first_groups);
  if (!limited) return run_by(per_communicator, choose_short_cut(per_communicator));
  Flows paused = flows_;
  paused.graph = std::move(*limited);
  FlowTimer timer(paused, asked_);
  return timer.run_by(per_communicator, timer.choose_short_cut(per_communicator));
}

std::vector<sim::Timing> FlowTimer::run_by(const std::vector<ChannelWork>& per_communicator, Method method,
                                           const std::function<void(double)>& progress) {
  if (method == Method::None) return time(flows_.works(per_communicator), method, progress);
  const sim::GraphWork works = flows_.works(with_one_draining_repeat(per_communicator));
  std::vector<sim::Timing> timings = time(works, method, progress);
  for (std::size_t index = 0; index < timings.size(); ++index) {
    const sim::GroupWork& work = per_communicator[index].channel;
    if (!work.drains) continue;
    const Duration delay = works[flows_.first_groups[index]].delay;
    timings[index] = timings[index] * work.repeats + sim::Timing::exactly(delay * (1 - work.repeats));
  }
  return timings;
}

std::vector<sim::Timing> FlowTimer::time(const sim::GraphWork& works, Method method,
                                         const std::function<void(double)>& progress) {
  if (method == Method::Anchoring) {
    return sim::anchored_estimate(flows_.graph, prepared_->estimator(), prepared_->folded, works,
                                  flows_.first_groups, budget(works));
  }
  // Sends that follow each other are replayed on a skeleton too, unless that would miss its background.
  const bool replays = flows_.graph.has_followers() && flows_.graph.background().empty();
  if (method >= Method::Estimate && !replays) return prepared_->estimate(works);
  const sim::Finishes ends = sim::last_of_each(replay(works, method, progress), flows_.first_groups);
  if (asked_ != Engine::Fast) return mapped(ends, &sim::Timing::exactly);
  // Rows of the fast engine carry its bounds, however they got their time.
  std::vector<sim::Timing> timings = prepared_->estimate(works);
  for (std::size_t index = 0; index < timings.size(); ++index)
    timings[index].time = std::clamp(ends[index], timings[index].lower, timings[index].upper);
  return timings;
}

}  // namespace collsim::detail
