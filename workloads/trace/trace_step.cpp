#include "workloads/trace/trace_step.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "predict/interval/error_model.hpp"
#include "predict/interval/gain.hpp"
#include "workloads/placement.hpp"
#include "workloads/slow_gpus.hpp"
#include "workloads/split.hpp"
#include "workloads/time_step.hpp"
#include "workloads/trace/trace_calls.hpp"
#include "workloads/trace/trace_graph.hpp"

namespace collsim::detail {
namespace {

/// From this share of a step on, the host sets its pace.
constexpr double kHostBoundShare = 0.25;

/// One operation's predictions on the two systems.
struct Retiming {
  Duration before;
  Duration after;

  /// A recorded time includes waiting for peers, which stays. One below its prediction shrinks in proportion.
  [[nodiscard]] Duration of(Duration recorded) const {
    if (before == after) return recorded;
    return std::max(recorded + after - before, std::min(recorded, before) * (after / before));
  }
};

/// The expected times, and those at the ends of the interval of each difference.
struct Retimings {
  std::vector<Retiming> expected;
  std::vector<Retiming> lower;
  std::vector<Retiming> upper;
};

Retimings retimings_between(const std::vector<StepTiming::Op>& recorded,
                            const std::vector<StepTiming::Op>& wanted) {
  const ErrorModel& model = built_in_error_model();
  Retimings all;
  for (std::size_t op = 0; op < wanted.size(); ++op) {
    const Row before = recorded[op].slowest.value_or(Row());
    const Row after = wanted[op].slowest.value_or(Row());
    Interval interval{after.time, after.time};
    if (before.time != after.time) {
      std::vector<ErrorTerm> scaled;
      add_errors(scaled, before.errors, std::min(1.0, before.time / after.time));
      interval =
          model.interval(after.time, spread_of_difference(scaled, after.errors, model.shared_otherwise));
      // The call's own interval ends where its links' rates do, however unsure the recorded one is.
      interval.lower = std::max(interval.lower, after.interval.lower);
    }
    all.expected.push_back({before.time, after.time});
    all.lower.push_back({before.time, interval.lower});
    all.upper.push_back({before.time, interval.upper});
  }
  return all;
}

GraphRun run_retimed(const StepGraph& graph, const std::vector<Retiming>& retimings) {
  return run_graph(graph, {.time = [&](const Task& task) { return retimings[task.op].of(task.time); }});
}

void assemble_replay(const StepGraph& graph, const ProfilerTrace& trace, const Retimings& retimings,
                     StepTiming& timing, GraphRun& run) {
  const Duration lower = run_retimed(graph, retimings.lower).end() / trace.steps;
  const Duration upper = run_retimed(graph, retimings.upper).end() / trace.steps;
  run = run_retimed(graph, retimings.expected);
  for (StepTiming::Op& op : timing.ops) op.total = {};
  for (const TaskStream& stream : graph.streams) {
    for (const Task& task : stream.tasks) {
      if (task.kind == Task::Kind::Call)
        timing.ops[task.op].total += retimings.expected[task.op].of(task.time) / trace.steps;
    }
  }
  split_step(graph, run, 0, trace.steps, timing);
  const Duration outside = std::min(trace.between_steps / trace.steps, timing.bubble);
  timing.bubble = timing.bubble - outside;
  timing.step = timing.step - outside;
  timing.interval = {lower - outside, upper - outside};
}

/// What a slow GPU cost the recording stays in it, since the trace may be that of a rank that waited.
void slow_kernels(const Scenario& scenario, const Scenario& recorded_on, StepResult& result) {
  Notes of_recording;
  const double slower = slowdown_of_job(scenario, result.notes) / slowdown_of_job(recorded_on, of_recording);
  if (slower <= 1) return;
  for (TaskStream& stream : result.graph.streams) {
    for (Task& task : stream.tasks)
      task.time = task.kind == Task::Kind::Call ? task.time : task.time * slower;
  }
}

void add_replay_notes(const Scenario& scenario, const std::optional<Scenario>& recorded_on,
                      StepResult& result) {
  Notes& notes = result.notes;
  notes.assume("trace-replay",
               "compute, the host's time, waiting for peers and contention between groups stay as recorded");
  if (!recorded_on) {
    notes.assume("trace-same-system", "the trace was recorded on this system; --recorded-on names another");
  } else if (recorded_on->node.gpu.name != scenario.node.gpu.name) {
    notes.warn("trace-other-gpu", fmt::format("compute keeps the times of {}, and is not scaled to {}",
                                              recorded_on->node.gpu.name, scenario.node.gpu.name));
  }
  const double idle = result.timing.bubble / result.timing.step;
  if (idle < kHostBoundShare) return;
  notes.warn("trace-host-bound",
             fmt::format("the GPU waits for its host for {:.0f}% of the step, so the network may matter less "
                         "than predicted",
                         100 * idle));
}

}  // namespace

StepResult replay_trace(const Scenario& scenario, const std::optional<Scenario>& recorded_on,
                        ProfilerTrace trace, const Options& options) {
  StepResult result{.notes = scenario.notes};
  result.notes.merge(trace.notes);
  const int ranks = trace.world_size.value_or(ranks_of(scenario));
  if (!trace.world_size)
    result.notes.assume("trace-world-size",
                        "the trace has no distributedInfo, so the job has all GPUs of the system");
  require_rank_per_gpu(scenario, ranks, trace.origin, "the trace ran on");
  if (recorded_on) require_rank_per_gpu(*recorded_on, ranks, "--recorded-on", "the trace ran on");

  TraceCalls found = trace_calls(trace, ranks, result.notes);
  result.calls = std::move(found.calls);
  result.graph = trace_graph(trace, found.ops);
  if (recorded_on) slow_kernels(scenario, *recorded_on, result);
  result.trace = {trace.steps, (trace.end - trace.begin - trace.between_steps) / trace.steps};
  trace.activities = {};

  const auto with_dtype = [&](Scenario system) {
    system.job.dtype = found.dtype;
    return system;
  };
  std::vector<StepTiming::Op> recorded;
  if (recorded_on) {
    Options quiet = options;
    quiet.progress = nullptr;
    recorded = CallTimes(with_dtype(*recorded_on), result.calls, quiet, CallTimes::Scope::Distinct).ops();
  }
  time_step(with_dtype(scenario), options, CallTimes::Scope::Distinct, SharpComparison::Made, result,
            [&](StepTiming& timing, const CallTimes& /*times*/, GraphRun& run) {
              // The first timing is that of `scenario` itself.
              if (recorded.empty()) recorded = timing.ops;
              assemble_replay(result.graph, trace, retimings_between(recorded, timing.ops), timing, run);
            });
  add_replay_notes(scenario, recorded_on, result);
  return result;
}

}  // namespace collsim::detail
