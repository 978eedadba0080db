#include "workloads/trace/trace_step.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <algorithm>

#include "predict/interval/error_model.hpp"
#include "predict/interval/gain.hpp"
#include "workloads/placement.hpp"
#include "workloads/slow_gpus.hpp"
#include "workloads/split.hpp"
#include "workloads/time_step.hpp"
#include "workloads/trace/kernel_scaling.hpp"
#include "workloads/trace/trace_calls.hpp"
#include "workloads/trace/trace_graph.hpp"
#include "workloads/trace/trace_ranks.hpp"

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
    if (before == Duration()) return recorded + after;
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

/// Runs a recorded graph with other times for its calls and its kernels.
class TraceReplay {
 public:
  /// `slowdown` is that of a faulty GPU.
  TraceReplay(const StepGraph& graph, const ProfilerTrace& trace, const KernelScaling& scaling,
              double slowdown)
      : graph_(graph), steps_(trace.steps), scaling_(scaling), slowdown_(slowdown) {
    const auto as_recorded = [](const Task& task) { return task.time; };
    StepTiming timing{.ops = std::vector<StepTiming::Op>(trace.calls.size())};
    split_step(graph, run_graph(graph, {.time = as_recorded}), 0, steps_, timing);
    unmarked_ = std::clamp(timing.step - trace.marked / steps_, Duration(), timing.bubble);
    recorded_ = timing.step - unmarked_;
    if (!scaling.changes_times()) return;
    for (const Outlook outlook : {Outlook::Expected, Outlook::Upper}) {
      const Duration with_new_kernels = step_of(run_with(as_recorded, outlook));
      (outlook == Outlook::Upper ? most_held_back_ : held_back_) =
          std::max(std::min(trace.host_work / steps_, recorded_) - with_new_kernels, Duration());
    }
  }

  /// The mean of the marks, unless the GPU was busy for longer.
  [[nodiscard]] Duration recorded() const { return recorded_; }

  void assemble(const Retimings& retimings, StepTiming& timing, GraphRun& run) const {
    const Duration lower = step_of(run_retimed(retimings.lower, Outlook::Lower));
    const Duration upper = step_of(run_retimed(retimings.upper, Outlook::Upper));
    run = run_retimed(retimings.expected, Outlook::Expected);
    for (StepTiming::Op& op : timing.ops) op.total = {};
    for (const TaskStream& stream : graph_.streams) {
      for (const Task& task : stream.tasks) {
        if (task.kind == Task::Kind::Call)
          timing.ops[task.op].total += retimings.expected[task.op].of(task.time) / steps_;
      }
    }
    split_step(graph_, run, 0, steps_, timing);
    const Duration added = held_back_ - std::min(unmarked_, timing.bubble);
    const Duration kept = unmarked_ - std::min(unmarked_, timing.bubble);
    timing.bubble += added;
    timing.step += added;
    // Without the profiler the host may keep up, so the lower end leaves it out.
    timing.interval = {std::min(lower + kept, timing.step),
                       std::max(upper + kept + most_held_back_, timing.step)};
    if (lower == upper) timing.interval = {timing.step, timing.step};
  }

 private:
  [[nodiscard]] GraphRun run_with(const std::function<Duration(const Task&)>& call_time,
                                  Outlook outlook) const {
    return run_graph(graph_, {.time = call_time, .compute_time = [&](const Task& task, int /*stage*/) {
                                return scaling_.of(task.time, task.bound, outlook) * slowdown_;
                              }});
  }
  [[nodiscard]] GraphRun run_retimed(const std::vector<Retiming>& retimings, Outlook outlook) const {
    return run_with([&](const Task& task) { return retimings[task.op].of(task.time); }, outlook);
  }
  [[nodiscard]] Duration step_of(const GraphRun& run) const { return run.end() / steps_ - unmarked_; }

  const StepGraph& graph_;
  int steps_;
  KernelScaling scaling_;
  double slowdown_;
  Duration recorded_;
  /// Per step, the idle time outside the marks. In a long run, the next step's work fills it.
  Duration unmarked_;
  /// Per step, for how long faster kernels would wait for the host to launch them, and the same at the
  /// interval's upper end.
  Duration held_back_;
  Duration most_held_back_;
};

/// What a slow GPU cost the recording stays in it, since the trace may be that of a rank that waited.
double added_slowdown(const Scenario& scenario, const Scenario& recorded_on, Notes& notes) {
  Notes of_recording;
  return std::max(1.0, slowdown_of_job(scenario, notes) / slowdown_of_job(recorded_on, of_recording));
}

KernelScaling scaling_of_kernels(const Scenario& scenario, const std::optional<Scenario>& recorded_on,
                                 const ProfilerTrace& trace, Notes& notes) {
  if (recorded_on) return {recorded_on->node.gpu, scenario.node.gpu, notes};
  const KernelScaling scaling(trace.gpu.value_or(scenario.node.gpu), scenario.node.gpu, notes);
  if (!trace.gpu || !scaling.changes_times()) {
    notes.assume("trace-same-system", "the trace was recorded on this system; --recorded-on names another");
    return {};
  }
  notes.warn("trace-other-gpu",
             fmt::format("the trace was recorded on {}, so its compute is scaled to {}; its network is taken "
                         "to be this system's until --recorded-on names another",
                         trace.gpu->name, scenario.node.gpu.name));
  return scaling;
}

void add_replay_notes(Duration marks, Duration recorded, StepResult& result) {
  Notes& notes = result.notes;
  notes.assume("trace-replay",
               "the host's time, waiting for peers and contention between groups stay as recorded");
  constexpr double kNoticeable = 1.01;
  if (recorded > marks * kNoticeable) {
    notes.warn(
        "trace-beyond-marks",
        fmt::format("the ProfilerStep marks take {:.1f} ms, but the host runs ahead, and the GPU is busy "
                    "with each step for {:.1f} ms",
                    marks.ms(), recorded.ms()));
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

  const TraceCalls found = trace_calls(trace, ranks, result.notes);
  result.calls = scaled_to(scenario, found.calls, found.has_untimed_sends ? "it has sends" : "", trace.origin,
                           result.notes);
  std::optional<Scenario> origin;
  if (recorded_on || ranks < result.calls.ranks)
    origin = cut_to(recorded_on.value_or(scenario), ranks, recorded_on ? "--recorded-on" : trace.origin);
  result.graph = trace_graph(trace, found.ops);
  trace.activities = {};
  // The deque's small blocks cannot serve the scheduler's large arrays, so they go back to the system.
  malloc_trim(0);
  const KernelScaling scaling = scaling_of_kernels(scenario, recorded_on, trace, result.notes);
  const TraceReplay replay(result.graph, trace, scaling,
                           origin ? added_slowdown(scenario, *origin, result.notes) : 1);
  result.trace = {.steps = trace.steps,
                  .recorded = replay.recorded(),
                  .ranks = ranks,
                  .compute_is_estimated = scaling.changes_times()};

  const auto with_dtype = [&](Scenario system) {
    system.job.dtype = found.dtype;
    return system;
  };
  std::vector<StepTiming::Op> recorded;
  if (origin) {
    Options quiet = options;
    quiet.progress = nullptr;
    recorded = CallTimes(with_dtype(*origin), found.calls, quiet, CallTimes::Scope::Distinct).ops();
  }
  time_step(with_dtype(scenario), options, CallTimes::Scope::Distinct, SharpComparison::Made, result,
            [&](StepTiming& timing, const CallTimes& /*times*/, GraphRun& run) {
              // The first timing is that of `scenario` itself.
              if (recorded.empty()) recorded = timing.ops;
              replay.assemble(retimings_between(recorded, timing.ops), timing, run);
            });
  add_replay_notes(trace.marked / trace.steps, replay.recorded(), result);
  return result;
}

}  // namespace collsim::detail
