#include "workloads/time_step.hpp"

#include <fmt/format.h>

#include <set>

#include "core/text.hpp"
#include "planner/settings.hpp"
#include "planner/without_sharp.hpp"
#include "predict/batch.hpp"
#include "workloads/placement.hpp"
#include "workloads/step_interval.hpp"

namespace collsim::detail {
namespace {

void warn_if_groups_share_sharp(StepResult& result) {
  std::set<std::string> users;
  for (std::size_t i = 0; i < result.calls.ops.size(); ++i) {
    const std::size_t group = result.calls.ops[i].group;
    if (result.timing.ops[i].sharp_communicators > 0) users.insert(result.calls.groups[group].name);
  }
  if (users.size() < 2) return;
  result.notes.warn(
      "sharp-shared",
      fmt::format("the groups {} all use SHARP; the limit on trees per switch is applied to each alone, so "
                  "the gain may be lower",
                  join({users.begin(), users.end()})));
}

}  // namespace

void time_step(const Scenario& scenario, const Options& options, CallTimes::Scope scope,
               SharpComparison comparison, StepResult& result, const StepAssembler& assemble) {
  for (const StepCalls::Op& op : result.calls.ops) warn_if_above_gpu_memory(scenario, op.size, result.notes);
  warn_of_straddling(scenario, result.calls, result.notes);
  const bool compares =
      comparison == SharpComparison::Made && scenario.fabric.sharp && requests_sharp(scenario.job);
  const auto time_on = [&](const Scenario& system, double done, StepTiming& timing, GraphRun& run) {
    Options part = options;
    if (options.progress)
      part.progress = [&](double share) { options.progress(done + (compares ? share / 2 : share)); };
    const CallTimes times(system, result.calls, part, scope);
    timing.ops = times.ops();
    assemble(timing, times, run);
    return times.notes();
  };
  result.notes.merge(time_on(scenario, 0, result.timing, result.run));
  warn_if_groups_share_sharp(result);
  if (!compares) return;
  GraphRun unused;
  time_on(scenario_without_sharp(scenario, result.notes), 0.5, result.without_sharp.emplace(), unused);
  result.sharp_difference_holds = difference_holds(result.timing, *result.without_sharp);
}

}  // namespace collsim::detail
