#include "workloads/step.hpp"

#include "workloads/model/model_step.hpp"
#include "workloads/placement.hpp"
#include "workloads/slow_gpus.hpp"
#include "workloads/step_interval.hpp"
#include "workloads/time_step.hpp"

namespace collsim::detail {
namespace {

StepCalls listed_calls(const Workload& workload) {
  StepCalls calls{.ranks = workload.ranks()};
  for (const Workload::Group& group : workload.groups) {
    const bool is_axis = calls.groups.size() < workload.axes.size();
    calls.groups.push_back({.name = group.name,
                            .communicators = workload.communicators(group),
                            .size_key = is_axis ? "" : group.name});
  }
  for (const Workload::Op& op : workload.ops)
    calls.ops.push_back({op.name, op.group, op.collective, op.size, static_cast<double>(op.count)});
  return calls;
}

/// Overlapped time cannot exceed the compute time. Any excess is exposed, in proportion for each operation.
void add_up_listed_step(StepTiming& timing, const Workload& workload, Duration compute, Notes& notes) {
  Duration hideable;
  for (std::size_t i = 0; i < timing.ops.size(); ++i) {
    timing.ops[i].overlap = workload.ops[i].overlap;
    hideable += timing.ops[i].total * timing.ops[i].overlap;
  }
  const double hidden_share = hideable > compute ? compute / hideable : 1.0;
  if (hidden_share < 1 && compute > Duration()) {
    notes.warn("overlap-exceeds-compute",
               "more communication is marked to overlap than compute_ms can hide; the rest is exposed");
  }
  for (StepTiming::Op& op : timing.ops) {
    op.exposed = op.total * (1 - op.overlap * hidden_share);
    timing.exposed += op.exposed;
  }
  timing.compute = compute;
  timing.step = timing.compute + timing.exposed;
  timing.errors = exposed_errors(timing);
  timing.interval = listed_interval(timing);
}

}  // namespace

Duration StepResult::exposed_by(std::size_t group, const StepTiming& of) const {
  Duration sum;
  for (std::size_t op = 0; op < calls.ops.size(); ++op) {
    if (calls.ops[op].group == group) sum += of.ops[op].exposed;
  }
  return sum;
}

Scenario scenario_of_step(Scenario scenario, const Workload& workload) {
  if (workload.dtype) scenario.job.dtype = *workload.dtype;
  scenario.notes.merge(workload.notes);
  return scenario;
}

StepResult simulate_step(const Scenario& scenario, const Workload& workload, const Options& options,
                         SharpComparison comparison) {
  const Scenario system = scenario_of_step(scenario, workload);
  if (workload.training)
    return simulate_model_step(system, workload, *workload.training, options, comparison);

  require_rank_per_gpu(system, workload.ranks(), workload.place, "these sizes multiply to");
  StepResult result{.calls = listed_calls(workload), .notes = system.notes};
  result.notes.assume("communication-only",
                      "this is a communication model: compute time is an input, and overlapped operations do "
                      "not slow compute or each other");
  const Duration compute =
      workload.compute > Duration() ? workload.compute * slowdown_of_job(system, result.notes) : Duration();
  time_step(system, options, CallTimes::Scope::Every, comparison, result,
            [&](StepTiming& timing, const CallTimes&, GraphRun&) {
              add_up_listed_step(timing, workload, compute, result.notes);
            });
  return result;
}

}  // namespace collsim::detail
