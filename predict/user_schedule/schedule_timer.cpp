#include "predict/user_schedule/schedule_timer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>

#include "algorithms/user_schedule/kernel.hpp"
#include "algorithms/user_schedule/step_order.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/memory.hpp"
#include "core/parallel.hpp"
#include "models/gpu/kernel.hpp"
#include "models/gpu/thread_block.hpp"
#include "models/infiniband/proxy.hpp"
#include "predict/batch.hpp"
#include "predict/interval/row_interval.hpp"
#include "predict/iteration.hpp"
#include "predict/link_histories.hpp"
#include "predict/shape_of.hpp"
#include "sim/rates/lossless.hpp"

namespace collsim::detail {
namespace {

/// The interpreter is compiled for each data type, and has none of the set-up of NCCL's sends. To the models
/// it is therefore an all_reduce, whatever it computes.
constexpr Collective kInterpreterAs = Collective::AllReduce;

/// The shorter run of a fast-forward has about so many slices, and at most so many pieces.
constexpr std::int64_t kSlicesToSettle = 50'000;
constexpr std::int64_t kMostPiecesToSettle = 32;

/// Its tasks, their precedences and the scheduler's state.
constexpr Bytes kMemoryPerSlice{700};
/// Beyond that, the precedences could not be numbered.
constexpr std::int64_t kMostSlices = 200'000'000;

/// By flow, the most bytes that it has under way.
std::vector<Bytes> step_windows(const StepFlows& flows, const StepTasks& tasks, const Pieces& pieces) {
  std::vector<Bytes> windows(flows.flows.graph.flow_count());
  std::vector<int> slices(windows.size());
  for (const StepTasks::Slice& slice : tasks.slices) {
    if (++slices[slice.flow] <= pieces.slices_per_buffer())
      windows[slice.flow] = windows[slice.flow] + tasks.graph.tasks[slice.transfer].bytes;
  }
  return windows;
}

std::vector<sim::TaskSpan> run_steps(const StepFlows& flows, const StepTasks& tasks, const Pieces& pieces,
                                     const sim::Observer& observer = {}) {
  const sim::FlowGraph graph = flows.flows.graph.with_flows_apart();
  std::unique_ptr<sim::RateModel> rates;
  if (graph.is_lossless()) {
    rates = std::make_unique<sim::LosslessRates>(graph, step_windows(flows, tasks, pieces));
  } else {
    rates = std::make_unique<sim::MaxMinRates>(graph);
  }
  std::vector<sim::TaskSpan> spans = sim::run_tasks(graph, tasks.graph, *rates, observer);
  assert(spans.back().end < sim::kNever);
  return spans;
}

std::string step_activity(const UserSchedule& schedule, int step, bool wire) {
  const UserSchedule::Block& block = schedule.block_of(step);
  const StepType& type = *schedule.steps[step].type;
  std::string activity = fmt::format("step {}: {}", step - block.first_step, wire ? "network" : type.name);
  if (type.receives && !wire) activity += fmt::format(" from rank {}", block.from);
  return type.sends ? activity + fmt::format(" to rank {}", block.to) : activity;
}

}  // namespace

int interpreter_threads(const UserSchedule& schedule) {
  constexpr int kSimpleWorkers = 512;
  if (schedule.protocol == Protocol::Simple) return schedule.threads.value_or(kSimpleWorkers) + kWarp;
  return schedule.threads.value_or(kFullBlock);
}

ScheduleTimer::ScheduleTimer(const PlannedSystem& system, const UserSchedule& schedule,
                             const std::vector<int>& order)
    : system_(system),
      plan_(system.plans.front()),
      job_(system.job(0)),
      schedule_(schedule),
      pieces_(plan_, schedule.protocol),
      depths_(step_depths(schedule, order)) {}

Choice ScheduleTimer::choice() const {
  return {.algorithm = Algorithm::P2P,
          .protocol = schedule_.protocol,
          .channels = schedule_.channels,
          .threads = interpreter_threads(schedule_),
          .chunk = pieces_.piece};
}

Shape ScheduleTimer::shape_at(Bytes size) const {
  Shape shape =
      shape_of(job_, system_.scenario, system_.options.parameters, plan_, {kInterpreterAs, size}, choice());
  // Each stream counts the connections of its own proxy, and all blocks run at once.
  shape.channels = 1;
  shape.resident_blocks = 0;
  shape.fetched_messages = is_fetched(system_.cluster_links.network(),
                                      chunk_size(schedule_, size) * (shape.protocol == Protocol::LL ? 2 : 1));
  return shape;
}

const StepFlows& ScheduleTimer::flows_at(Bytes size) {
  const bool pipelined = chunk_size(schedule_, size) > pieces_.piece;
  const Shape shape = shape_at(size);
  return flows_
      .try_emplace({shape, pipelined}, system_.cluster_links, plan_, shape, schedule_,
                   pipelined ? std::vector<int>() : depths_)
      .first->second;
}

std::vector<ScheduleTimer::Run> ScheduleTimer::runs_for(Bytes size) {
  const StepFlows& flows = flows_at(size);
  const Bytes chunk = chunk_size(schedule_, size);
  const std::int64_t affordable = kSlicesToSettle / count_slices(schedule_, flows, pieces_, pieces_.piece);
  // Where a buffer limits the rate, the rhythm is as long as it takes to fill it.
  const std::int64_t period = pieces_.messages_per_buffer;
  const Bytes shorter =
      pieces_.piece * (std::clamp(affordable, period, kMostPiecesToSettle) / period * period);
  if (moves_everything(system_.options.engine) || chunk <= shorter * 2) return {{&flows, chunk}};
  return {{&flows, shorter}, {&flows, shorter * 2}};
}

int ScheduleTimer::room_for(std::int64_t slices) const {
  const std::int64_t most = std::min(memory_limit() / kMemoryPerSlice, kMostSlices);
  if (slices <= most)
    return static_cast<int>(std::max<std::int64_t>(1, most / 4 / std::max<std::int64_t>(slices, 1)));
  throw Error(fmt::format("this run has {} transfers, and there is memory for {}; {}", slices, most,
                          moves_everything(system_.options.engine) ? "--engine auto needs far fewer"
                                                                   : "give a smaller schedule"));
}

StepTasks ScheduleTimer::tasks_of(const Run& run) const {
  // A block polls another's signal as it would LL's flag.
  const Duration signal = hop_latency(system_.options.parameters, system_.scenario.node.gpu, Protocol::LL);
  return step_tasks(schedule_, *run.first, pieces_, run.second, {kernel_start(), signal});
}

Duration ScheduleTimer::kernel_start() const {
  // As in NCCL's newest releases, the work is in the kernel's arguments.
  Job job = job_;
  job.nccl = {};
  return kernel_overhead(system_.options.parameters, system_.scenario.node.gpu, job,
                         InterpreterKernel(plan_, shape_at({}), schedule_.most_blocks()));
}

std::vector<Row> ScheduleTimer::sweep(const std::vector<Bytes>& sizes) {
  const auto runs_of_sizes = mapped(sizes, [&](Bytes size) { return runs_for(size); });
  std::map<Run, Duration> times;
  for (const std::vector<Run>& runs : runs_of_sizes) {
    for (const Run& run : runs) times[run];
  }
  const auto runs = mapped(times, [](const auto& entry) { return entry.first; });
  int threads = system_.options.threads > 0 ? system_.options.threads : core_count();
  for (const auto& [flows, chunk] : runs)
    threads = std::min(threads, room_for(count_slices(schedule_, *flows, pieces_, chunk)));
  TaskProgress progress(system_.options.progress, runs.size());
  parallel_for(runs.size(), threads, [&](std::size_t index) {
    times.at(runs[index]) = run_steps(*runs[index].first, tasks_of(runs[index]), pieces_).back().end;
    progress.finish_one();
  });

  std::vector<Row> rows;
  for (const std::vector<Run>& own : runs_of_sizes) {
    Row row{.size = sizes[rows.size()], .choice = choice()};
    const Bytes chunk = chunk_size(schedule_, row.size);
    Duration in_kernel = times.at(own.back());
    if (own.size() > 1) {
      // The longer run has twice the pieces, and each further one takes what those did.
      in_kernel +=
          (in_kernel - times.at(own.front())) * (chunk.as_double() / own.front().second.as_double() - 2);
      // While a deep pipeline still fills, a piece can add less than its bytes take.
      in_kernel =
          std::max(in_kernel, kernel_start() + busiest_link_time(schedule_, *own.front().first, chunk));
      row.method = Method::FastForward;
    }
    row.time = IterationModel(system_).reported(in_kernel, 0, {kInterpreterAs, row.size}, 1);
    row.algbw = row.size / row.time;
    row.busbw = row.algbw * bus_factor(job_.collective, plan_.size());
    row.transfers = count_slices(schedule_, *own.front().first, pieces_, chunk);
    row.interval = {row.time, row.time};
    rows.push_back(row);
  }
  if (system_.options.intervals) add_intervals(rows);
  return rows;
}

void ScheduleTimer::add_intervals(std::vector<Row>& rows) const {
  InterpreterKernel kernel(plan_, shape_at({}), send_rivals(schedule_, plan_, depths_).blocks);
  add_block_streams(schedule_, kernel);
  const RoundCosts costs =
      path_costs(system_.cluster_links, build_flows(system_.cluster_links, {&kernel}, 0, {.fold = false}))
          .front();
  for (Row& row : rows) {
    OperationLoad load;
    load.add(costs, chunk_size(schedule_, row.size).as_double() * wire_factor(schedule_.protocol));
    add_interval(system_, plan_, job_.collective, load, row);
  }
}

Timeline ScheduleTimer::timeline(Bytes size, std::size_t most_transfers) {
  const StepFlows& flows = flows_at(size);
  const Bytes chunk = chunk_size(schedule_, size);
  Timeline timeline{.ranks = plan_.ranks, .total_transfers = count_slices(schedule_, flows, pieces_, chunk)};
  const std::int64_t enough = divide_up(static_cast<std::int64_t>(most_transfers),
                                        count_slices(schedule_, flows, pieces_, pieces_.piece));
  const StepTasks tasks = tasks_of({&flows, std::min(chunk, pieces_.piece * enough)});
  LinkHistories histories;
  const std::vector<sim::TaskSpan> spans =
      run_steps(flows, tasks, pieces_, histories.observer(flows.flows, {}));
  timeline.links = std::move(histories).finish(system_.cluster_links);
  for (const StepTasks::Slice& slice : tasks.slices) {
    const UserSchedule::Block& block = schedule_.block_of(slice.step);
    timeline.transfers.push_back(
        {block.rank, block.number, step_activity(schedule_, slice.step, flows.flows.labels[slice.flow].wire),
         spans[slice.start].end, spans[slice.end].end, tasks.graph.tasks[slice.transfer].bytes});
  }
  std::ranges::stable_sort(timeline.transfers, {}, &Timeline::Transfer::start);
  timeline.transfers.resize(std::min(timeline.transfers.size(), most_transfers));
  return timeline;
}

}  // namespace collsim::detail
