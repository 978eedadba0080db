#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "core/mapped.hpp"
#include "core/parallel.hpp"
#include "predict/experts/expert_run.hpp"
#include "predict/interval/row_interval.hpp"
#include "predict/iteration.hpp"
#include "predict/planned_system.hpp"
#include "predict/run_cost.hpp"
#include "transport/skeleton/skeleton.hpp"

namespace collsim::detail {
namespace {

/// Flow graphs are built side by side only while together they stay below this.
constexpr Bytes kParallelMemory = kMiB * 512;

class LaunchTimer {
 public:
  LaunchTimer(const PlannedSystem& system, const std::vector<Launch>& launches)
      : system_(system),
        launches_(launches),
        asked_(system.options.engine),
        iteration_(system),
        skeletons_(system.cluster_links, system.plans),
        timed_(launches.size()) {
    for (const Launch& launch : launches) all_effort_ += effort_of(launch);
  }

  std::vector<TimedLaunch> run(bool with_link_times) && {
    with_link_times_ = with_link_times;
    const std::vector<Batch> batches = make_batches();
    if (moves_everything(asked_)) announce_if_long(system_, launches_);
    const auto room = static_cast<int>(
        std::clamp<std::int64_t>(kParallelMemory / most_memory_, 1, std::ssize(batches) + 1));
    const int threads = system_.options.threads > 0 ? system_.options.threads : core_count();
    parallel_for(batches.size(), std::min(threads, room),
                 [&](std::size_t index) { time_batch(batches[index]); });
    return std::move(timed_);
  }

 private:
  /// Launches that share their flow graphs.
  struct Batch {
    Schedules schedules;
    std::vector<std::size_t> launches;
    FlowOptions options{.fold = false};
  };
  /// Of one launch, over its rounds.
  struct Tally {
    std::vector<sim::Timing> in_kernel;
    std::vector<OperationLoad> loads;
    Method method = Method::None;
    double transfers = 0;
  };

  /// The last sizes are usually the dearest, and come first so that threads end together.
  std::vector<Batch> make_batches() {
    std::vector<Batch> batches;
    std::map<std::vector<Shape>, std::size_t> batch_of_shapes;
    for (std::size_t index = launches_.size(); index-- > 0;) {
      if (moves_everything(asked_)) batch_of_shapes.clear();
      const std::vector<Shape>& shapes = launches_[index].shapes;
      const auto [batch, is_new] = batch_of_shapes.try_emplace(shapes, batches.size());
      if (is_new) batches.push_back(prepared_batch(shapes));
      batches[batch->second].launches.push_back(index);
    }
    return batches;
  }

  Batch prepared_batch(const std::vector<Shape>& shapes) {
    Batch batch{Schedules(system_.plans, shapes)};
    if (!moves_everything(asked_)) {
      const Skeleton& skeleton =
          skeletons_.find(batch.schedules.all(), may_approximate(asked_, system_.ranks()));
      batch.schedules.keep_only(skeleton.domains);
      batch.options = {.fold = true, .background = skeleton.exact ? nullptr : &skeleton.background};
    }
    most_memory_ =
        std::max(most_memory_,
                 require_memory(batch.schedules, asked_,
                                moves_everything(asked_) ? "--engine auto needs far less" : kFewerNodes));
    return batch;
  }

  void time_batch(const Batch& batch) {
    const Schedules& schedules = batch.schedules;
    const auto samples = schedules.samples(asked_);
    const std::size_t communicators = system_.plans.size();
    // A sample of the rounds is a skeleton in time.
    const Method least = std::ssize(samples) < schedules.rounds() ? Method::Skeleton : Method::None;
    std::vector<Tally> tallies(batch.launches.size(), {std::vector<sim::Timing>(communicators),
                                                       std::vector<OperationLoad>(communicators), least});
    for (const Schedules::Sample& sample : samples)
      time_round(batch, sample, 1.0 / static_cast<double>(samples.size()), tallies);
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      for (std::size_t communicator = 0; communicator < communicators; ++communicator)
        timed_[batch.launches[i]].rows.push_back(
            make_row(launches_[batch.launches[i]], communicator, tallies[i]));
    }
  }

  /// The round is the share `of_launch` of the work on each launch.
  void time_round(const Batch& batch, Schedules::Sample sample, double of_launch,
                  std::vector<Tally>& tallies) {
    const Flows flows = batch.schedules.flows(system_.cluster_links, sample.round, batch.options);
    const auto costs = system_.options.intervals ? path_costs(system_.cluster_links, flows)
                                                 : std::vector<RoundCosts>(system_.plans.size());
    FlowTimer timer(flows, asked_);
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      const Launch& launch = launches_[batch.launches[i]];
      const std::vector<ChannelWork> works = batch.schedules.works(system_, launch, sample.round);
      double reported = 0;
      const auto progress = [&](double done) {
        add_progress((done - reported) * of_launch * effort_of(launch));
        reported = done;
      };
      const auto [method, timings] = iteration_.in_kernel(timer, asked_, launch, works, progress);
      progress(1);

      Tally& tally = tallies[i];
      tally.method = std::max(tally.method, method);
      for (std::size_t index = 0; index < timings.size(); ++index) {
        tally.in_kernel[index] = tally.in_kernel[index] + timings[index] * sample.weight;
        tally.loads[index].add(costs[index], works[index].channel.bytes().as_double() * sample.weight);
      }
      const sim::GraphWork of_groups = flows.works(works);
      tally.transfers += flows.transfers(of_groups) * sample.weight;
      if (with_link_times_) add_link_times(flows, of_groups, sample.weight, timed_[batch.launches[i]]);
    }
  }

  static void add_link_times(const Flows& flows, const sim::GraphWork& works, double weight,
                             TimedLaunch& timed) {
    std::vector<Bytes> in_turn(works.size() + 1);
    for (std::size_t g = 0; g < works.size(); ++g)
      in_turn[g + 1] = in_turn[flows.graph.groups()[g].follows + 1] + works[g].bytes();
    timed.per_flow = timed.per_flow + Bytes(std::llround(std::ranges::max(in_turn).as_double() * weight));
    const std::vector<double> carried = flows.carried(works);
    for (sim::LinkId link = 0; link < carried.size(); ++link) {
      timed.links[flows.cluster_ids[link]] +=
          Duration::from_us(carried[link] * weight / flows.graph.capacities()[link].bytes_per_us());
    }
  }

  [[nodiscard]] Row make_row(const Launch& launch, std::size_t communicator, const Tally& tally) const {
    const Plan& plan = system_.plans[communicator];
    const Operation operation = launch.operations[communicator];
    const auto reported = [&](Duration in_kernel) {
      return iteration_.reported(in_kernel, communicator, operation, launch.shapes[communicator].channels);
    };
    const sim::Timing& timing = tally.in_kernel[communicator];
    Row row{.size = operation.size, .time = reported(timing.time), .choice = launch.choices[communicator]};
    row.algbw = row.size / row.time;
    row.busbw = row.algbw * bus_factor(operation.collective, plan.size());
    row.sharp = traits_of(row.choice.algorithm).uses_sharp(plan.domains.size());
    row.method = tally.method;
    row.engine = engine_of(tally.method, asked_);
    if (row.engine == Engine::Fast)
      row.bounds = {std::min(row.time, reported(timing.lower)), std::max(row.time, reported(timing.upper))};
    row.transfers = static_cast<std::int64_t>(tally.transfers);
    row.interval = {row.time, row.time};
    if (system_.options.intervals)
      add_interval(system_, plan, operation.collective, tally.loads[communicator], row);
    return row;
  }

  /// A full replay takes longer the more bytes there are. The short cuts do not.
  [[nodiscard]] double effort_of(const Launch& launch) const {
    return moves_everything(asked_) ? (launch.operations.front().size + kMiB * 16).as_double() : 1;
  }

  void add_progress(double effort) {
    if (!system_.options.progress) return;
    const std::scoped_lock lock(progress_mutex_);
    effort_done_ += effort;
    system_.options.progress(std::min(1.0, effort_done_ / all_effort_));
  }

  const PlannedSystem& system_;
  const std::vector<Launch>& launches_;
  Engine asked_;
  IterationModel iteration_;
  SkeletonFinder skeletons_;
  Bytes most_memory_{1};
  bool with_link_times_ = false;
  std::vector<TimedLaunch> timed_;
  std::mutex progress_mutex_;
  double all_effort_ = 0;
  double effort_done_ = 0;
};

}  // namespace

std::vector<TimedLaunch> time_launches(const PlannedSystem& system, const std::vector<Launch>& launches,
                                       bool with_link_times) {
  if (launches.empty() || !are_of_experts(launches.front().operations))
    return LaunchTimer(system, launches).run(with_link_times);
  const ExpertRun run(system, launches.front().operations);
  auto timed =
      mapped(launches, [&](const Launch& launch) { return run.time(launch.operations, with_link_times); });
  if (system.options.progress) system.options.progress(1);
  return timed;
}

}  // namespace collsim::detail
