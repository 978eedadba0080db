#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/parallel.hpp"
#include "predict/interval/row_interval.hpp"
#include "predict/iteration.hpp"
#include "predict/planned_system.hpp"
#include "transport/skeleton.hpp"

namespace collsim::detail {
namespace {

/// Above this, two flow graphs at once would double a memory use that is already large.
constexpr int kMostRanksInParallel = 8192;
/// Of a larger tree, only the skeleton gets flows.
constexpr std::size_t kMostWholeDomains = 512;

class LaunchTimer {
 public:
  LaunchTimer(const PlannedSystem& system, const std::vector<Launch>& launches)
      : system_(system),
        launches_(launches),
        iteration_(system.scenario, system.options.parameters),
        rows_(launches.size()) {
    for (const Plan& plan : system.plans) ranks_ += plan.size();
    if (system.options.intervals) path_costs_.emplace(system.cluster_links);
  }

  std::vector<std::vector<Row>> run() && {
    const auto batches = make_batches();
    if (moves_everything() && system_.options.announce) announce_if_long();
    parallel_for(batches.size(), ranks_ > kMostRanksInParallel ? 1 : system_.options.threads,
                 [&](std::size_t index) { time_batch(batches[index]); });
    return std::move(rows_);
  }

 private:
  /// Launches that share their flow graphs.
  using Batch = std::vector<std::size_t>;

  /// The reference engines take no short cuts: no folded channels, skipped steps or sampled rounds.
  [[nodiscard]] bool moves_everything() const {
    return system_.options.engine == Engine::Replay || system_.options.engine == Engine::SimGrid;
  }

  /// The last sizes are usually the dearest, and come first so that threads end together.
  [[nodiscard]] std::vector<Batch> make_batches() const {
    std::vector<Batch> batches;
    std::map<std::vector<Shape>, std::size_t> batch_of_shapes;
    for (std::size_t index = launches_.size(); index-- > 0;) {
      if (moves_everything()) batch_of_shapes.clear();
      const std::size_t batch =
          batch_of_shapes.try_emplace(launches_[index].shapes, batches.size()).first->second;
      if (batch == batches.size()) batches.emplace_back();
      batches[batch].push_back(index);
    }
    return batches;
  }

  void announce_if_long() const {
    const double per_second = system_.options.engine == Engine::SimGrid ? 3e4 : 1e6;
    const auto largest =
        std::max_element(launches_.begin(), launches_.end(), [](const Launch& a, const Launch& b) {
          return a.operations.front().size < b.operations.front().size;
        });
    if (largest == launches_.end()) return;
    const Schedules schedules(system_.plans, largest->shapes);
    const Flows flows = schedules.flows(system_.cluster_links, 0, {});
    const auto transfers = static_cast<double>(count_transfers(flows, schedules.works(system_, *largest, 0)) *
                                               std::ssize(schedules.every_round()));
    const double minutes = transfers / per_second / 60;
    if (minutes < 5) return;
    system_.options.announce(fmt::format(
        "the largest size alone has {:.2g} transfers and will take {} in the order of {}; --engine auto "
        "takes seconds",
        transfers, name_of(system_.options.engine),
        minutes < 90 ? fmt::format("{:.0f} minutes", minutes) : fmt::format("{:.0f} hours", minutes / 60)));
  }

  static std::int64_t count_transfers(const Flows& flows, const std::vector<JobWork>& per_job) {
    const sim::GraphWork works = flows.works(per_job);
    std::int64_t total = 0;
    for (std::size_t g = 0; g < works.size(); ++g) {
      const sim::Group& group = flows.graph.groups()[g];
      total += works[g].steps() * std::llround((group.end - group.first) * flows.scales[g]) * group.copies;
    }
    return total;
  }

  /// Null unless only a skeleton is to get flows.
  const Skeleton* skeleton_of(Schedules& schedules) {
    if (moves_everything() || system_.plans.size() > 1 ||
        system_.plans.front().domains.size() <= kMostWholeDomains)
      return nullptr;
    const Schedule& schedule = *schedules.job(0);
    const std::lock_guard lock(skeleton_mutex_);
    const auto [found, is_new] =
        skeletons_.try_emplace({schedule.shape().algorithm, schedule.shape().channels});
    if (is_new) found->second = find_skeleton(system_.cluster_links, schedule);
    const std::optional<Skeleton>& skeleton = found->second;
    return skeleton ? &*skeleton : nullptr;
  }

  struct Tally {
    std::vector<sim::Timing> in_kernel;
    std::vector<OperationLoad> loads;
    Engine engine = Engine::Auto;
    double transfers = 0;
  };

  void time_batch(const Batch& batch) {
    Schedules schedules(system_.plans, launches_[batch.front()].shapes);
    const Skeleton* skeleton = skeleton_of(schedules);
    if (skeleton != nullptr) schedules.job(0)->keep_only(skeleton->domains);
    const auto samples = moves_everything() ? schedules.every_round() : schedules.typical_rounds();
    const std::size_t jobs = system_.plans.size();
    std::vector<Tally> tallies(batch.size(),
                               {std::vector<sim::Timing>(jobs), std::vector<OperationLoad>(jobs)});
    for (const auto& [round, weight] : samples) {
      const Flows flows =
          schedules.flows(system_.cluster_links, round,
                          {.fold = !moves_everything(),
                           .skeleton_loads = skeleton != nullptr ? &skeleton->fabric_loads : nullptr});
      const auto costs = path_costs_ ? path_costs_->costs(flows) : std::vector<RoundCosts>(jobs);
      EngineChoice engines(flows, skeleton != nullptr ? Engine::Fast : system_.options.engine, ranks_);
      for (std::size_t i = 0; i < batch.size(); ++i) {
        const Launch& launch = launches_[batch[i]];
        const std::vector<JobWork> works = schedules.works(system_, launch, round);
        Tally& tally = tallies[i];
        // A sample of the rounds is no replay.
        if (std::ssize(samples) < schedules.rounds()) tally.engine = Engine::Fast;
        if (tally.engine == Engine::Auto)
          tally.engine = engines.engine_for(iteration_.overlapped(Engine::Replay, launch, works));
        const std::vector<sim::Timing> timings = iteration_.in_kernel(engines, tally.engine, launch, works);
        for (std::size_t job = 0; job < timings.size(); ++job) {
          tally.in_kernel[job] = tally.in_kernel[job] + timings[job] * weight;
          tally.loads[job].add(costs[job], works[job].channel.bytes().as_double() * weight);
        }
        tally.transfers += static_cast<double>(count_transfers(flows, works)) * weight;
        report_progress(1.0 / static_cast<double>(samples.size()));
      }
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
      for (std::size_t job = 0; job < system_.plans.size(); ++job)
        rows_[batch[i]].push_back(make_row(launches_[batch[i]], job, tallies[i]));
    }
  }

  [[nodiscard]] Row make_row(const Launch& launch, std::size_t job, const Tally& tally) const {
    const Plan& plan = system_.plans[job];
    const Operation operation = launch.operations[job];
    const auto reported = [&](Duration in_kernel) {
      return iteration_.reported(in_kernel, operation, plan.size(), launch.shapes[job].channels);
    };
    const sim::Timing& timing = tally.in_kernel[job];
    Row row{.size = operation.size, .time = reported(timing.time), .choice = launch.choices[job]};
    row.algbw = row.size / row.time;
    row.busbw = row.algbw * bus_factor(operation.collective, plan.size());
    row.sharp = traits_of(row.choice.algorithm).uses_sharp(plan.domains.size());
    row.engine = tally.engine;
    if (row.engine == Engine::Fast)
      row.bounds = {std::min(row.time, reported(timing.lower)), std::max(row.time, reported(timing.upper))};
    row.transfers = static_cast<std::int64_t>(tally.transfers);
    row.interval = {row.time, row.time};
    if (path_costs_) add_interval(system_, plan, operation.collective, tally.loads[job], row);
    return row;
  }

  void report_progress(double launches) {
    if (!system_.options.progress) return;
    const std::lock_guard lock(progress_mutex_);
    launches_done_ += launches;
    system_.options.progress(std::min(1.0, launches_done_ / static_cast<double>(launches_.size())));
  }

  const PlannedSystem& system_;
  const std::vector<Launch>& launches_;
  IterationModel iteration_;
  std::optional<PathCostFinder> path_costs_;
  int ranks_ = 0;
  std::vector<std::vector<Row>> rows_;
  std::mutex skeleton_mutex_;
  /// By algorithm and channels.
  std::map<std::pair<Algorithm, int>, std::optional<Skeleton>> skeletons_;
  std::mutex progress_mutex_;
  double launches_done_ = 0;
};

}  // namespace

std::vector<std::vector<Row>> time_launches(const PlannedSystem& system,
                                            const std::vector<Launch>& launches) {
  return LaunchTimer(system, launches).run();
}

}  // namespace collsim::detail
