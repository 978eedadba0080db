#include "workloads/trace/chakra/chakra_step.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "predict/interval/error_model.hpp"
#include "workloads/placement.hpp"
#include "workloads/slow_gpus.hpp"
#include "workloads/split.hpp"
#include "workloads/time_step.hpp"
#include "workloads/trace/chakra/chakra_graph.hpp"
#include "workloads/trace/chakra/placed_calls.hpp"
#include "workloads/trace/kernel_scaling.hpp"
#include "workloads/trace/trace_ranks.hpp"

namespace collsim::detail {
namespace {

Duration end_of_interval(const Interval& interval, Outlook outlook) {
  return outlook == Outlook::Lower ? interval.lower : interval.upper;
}

/// Per rank of the trace. One that stands for others keeps the pace of the slowest.
std::vector<double> slowdowns_of_traced(const Scenario& scenario, int traced, Notes& notes) {
  if (traced < ranks_of(scenario)) return std::vector(traced, slowdown_of_job(scenario, notes));
  std::vector<Rank> all(traced);
  std::iota(all.begin(), all.end(), 0);
  return slowdowns_by_stage(scenario, {.communicators = {all}}, notes);
}

bool has_task(const StepGraph& graph, const std::function<bool(const Task&)>& is_wanted) {
  return std::ranges::any_of(
      graph.streams, [&](const TaskStream& each) { return std::ranges::any_of(each.tasks, is_wanted); });
}

struct ChakraCompute {
  KernelScaling scaling;
  /// Of kernels that are timed from their FLOPs, as in ErrorTerm.
  double spread = 0;
  std::vector<double> slowdowns;

  [[nodiscard]] Duration of(const Task& task, Rank rank, Outlook outlook) const {
    if (task.kind == Task::Kind::Host) return task.time;
    if (task.bound != KernelBound::Modelled)
      return scaling.of(task.time, task.bound, outlook) * slowdowns[rank];
    const Duration time = task.time * slowdowns[rank];
    return outlook == Outlook::Expected
               ? time
               : end_of_interval(built_in_error_model().interval(time, spread), outlook);
  }
};

/// The first of those that compute most.
Rank busiest_rank(const StepGraph& graph, const ChakraCompute& compute) {
  std::vector<Duration> computed(compute.slowdowns.size());
  for (const TaskStream& stream : graph.streams) {
    for (const Task& task : stream.tasks) {
      if (task.kind == Task::Kind::Kernel)
        computed[stream.stage] += compute.of(task, stream.stage, Outlook::Expected);
    }
  }
  return static_cast<Rank>(std::ranges::max_element(computed) - computed.begin());
}

/// To that rank, the collectives of groups that it is not in are part of other ranks' work.
void show_calls_as_seen_by(Rank rank, const Meetings& meetings, StepGraph& graph) {
  for (std::size_t index = 0; index < meetings.communicators.size(); ++index) {
    const ChakraCommunicator& communicator = meetings.communicators[index];
    if (communicator.is_pair) continue;
    graph.streams[index].in_passes = true;
    if (std::ranges::binary_search(communicator.ranks, rank)) graph.streams[index].stage = rank;
  }
}

GraphRun run_all_ranks(const StepGraph& graph, PlacedCalls placed, const StepTiming& timing,
                       const ChakraCompute& compute, Outlook outlook) {
  for (auto& [key, call] : placed) {
    if (const auto& row = timing.ops[key.second].slowest; row && outlook != Outlook::Expected)
      call.time = call.time * (end_of_interval(row->interval, outlook) / row->time);
  }
  return run_graph(graph, {.placed = std::move(placed), .compute_time = [&](const Task& task, int rank) {
                             return compute.of(task, rank, outlook);
                           }});
}

/// What its timed calls do not show.
std::string_view obstacle_in(const ChakraRank& rank) {
  if (rank.may_split_model) return "its generator may have split the model across the job";
  return std::ranges::any_of(rank.nodes, &ChakraNode::is_message) ? "it has sends" : "";
}

/// Returns whether any compute is estimated.
bool add_compute_notes(const StepGraph& graph, const KernelScaling& scaling, bool names_gpu, Notes& notes) {
  const bool is_modelled =
      has_task(graph, [](const Task& task) { return task.bound == KernelBound::Modelled; });
  const bool is_recorded = has_task(
      graph, [](const Task& task) { return task.bound != KernelBound::Modelled && task.time > Duration(); });
  if (is_modelled) {
    notes.assume(
        "trace-roofline",
        "a kernel without a duration takes as long as its num_ops do in 16-bit matrix products, or as "
        "its tensor_size in bytes does in memory");
  }
  if (is_recorded && !names_gpu)
    notes.assume("trace-same-system", "the trace's durations hold for this GPU; --recorded-on names another");
  return is_modelled || (is_recorded && scaling.changes_times());
}

}  // namespace

StepResult run_chakra_trace(const Scenario& scenario, const std::optional<GpuPart>& recorded_on,
                            ChakraTrace trace, const Options& options) {
  StepResult result{.notes = scenario.notes};
  const auto traced = static_cast<int>(trace.ranks.size());
  const std::string origin = trace.ranks.front().origin;
  const int listed = trace.ranks.front().world_size;
  const int ranks = traced > 1 ? traced : listed > 0 ? listed : ranks_of(scenario);
  if (traced == 1 && ranks > 1)
    result.notes.assume("trace-one-rank",
                        "no other rank's file lies beside this one, so every rank does the same");

  const Meetings meetings = find_meetings(trace, ranks, result.notes);
  const ChakraCalls found = chakra_calls(trace, meetings, ranks, result.notes);
  result.calls = scaled_to(scenario, found.calls, obstacle_in(trace.ranks.front()), origin, result.notes);
  const ComputeModel model(options.parameters, scenario.node.gpu, 1, Training());
  const auto on_roofline = [&](const ChakraNode& node) {
    const ComputeTimes times =
        model.times({.matmul = node.flops, .operands = node.size.as_double(), .kernels = 1});
    return std::max(times.matmul, times.memory) + times.kernels;
  };
  result.graph = chakra_graph(trace, meetings, found.ops, on_roofline, result.notes);
  trace = {};
  if (!has_task(result.graph,
                [](const Task& task) { return task.kind == Task::Kind::Call || task.time > Duration(); }))
    throw Error(origin, "the trace has no call between ranks, and no node that takes time");

  const ChakraCompute compute{
      KernelScaling(recorded_on.value_or(scenario.node.gpu), scenario.node.gpu, result.notes), model.spread(),
      slowdowns_of_traced(scenario, traced, result.notes)};
  result.trace = {.ranks = ranks,
                  .traced_ranks = traced,
                  .compute_is_estimated = add_compute_notes(result.graph, compute.scaling,
                                                            recorded_on.has_value(), result.notes)};
  const Rank busiest = busiest_rank(result.graph, compute);
  show_calls_as_seen_by(busiest, meetings, result.graph);
  time_step(scenario, options, CallTimes::Scope::Every, SharpComparison::Made, result,
            [&](StepTiming& timing, const CallTimes& times, GraphRun& run) {
              const PlacedCalls placed =
                  placed_calls(scenario, meetings, found, result.calls, times, traced == result.calls.ranks);
              const auto run_for = [&](Outlook outlook) {
                return run_all_ranks(result.graph, placed, timing, compute, outlook);
              };
              const Duration lower = run_for(Outlook::Lower).end();
              const Duration upper = run_for(Outlook::Upper).end();
              run = run_for(Outlook::Expected);
              split_step(result.graph, run, busiest, 1, timing);
              // Faster tasks can become ready in an order that is worse.
              timing.interval = {std::min(lower, timing.step), std::max(upper, timing.step)};
            });
  return result;
}

}  // namespace collsim::detail
