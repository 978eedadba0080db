#include "analysis/simulate/simulate.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/note_weights.hpp"
#include "analysis/simulate/job_checks.hpp"
#include "analysis/simulate/less_is_faster.hpp"
#include "analysis/sizes.hpp"
#include "core/text.hpp"
#include "planner/tuning/eligibility.hpp"
#include "predict/batch.hpp"
#include "predict/interval/error_model.hpp"

namespace collsim {
using namespace detail;

namespace {

std::string why_sharp_is_passed_over(const Plan& plan, const Job& job, const Row& row) {
  for (const Choice& choice : candidates(plan, job.collective, row.size, job.dtype)) {
    if (!traits_of(choice.algorithm).uses_sharp(plan.domains.size())) continue;
    return fmt::format("NCCL expects {0} to be faster at these sizes; NCCL_ALGO={1} forces {1}",
                       name_of(row.choice.algorithm), name_of(choice.algorithm));
  }
  std::vector<std::string> reasons;
  for (const RuledOut& each : ruled_out(plan, job.collective, job.dtype)) {
    if (traits_of(each.algorithm).uses_sharp(plan.domains.size()))
      reasons.push_back(fmt::format("{}: {}", name_of(each.algorithm), each.reason));
  }
  return reasons.empty() ? fmt::format("it cannot serve {}", name_of(job.collective)) : join(reasons, "; ");
}

/// Planning says so where SHARP cannot work at all. This covers SHARP that could work, but that no size uses.
void warn_of_idle_sharp(const Simulator& simulator, SimulationResult& result) {
  const Scenario& scenario = simulator.scenario();
  const bool said = std::ranges::any_of(simulator.plans(), [&](const Plan& plan) {
    return plan.sharp_requested &&
           !sharp_hindrance(*plan.detail, scenario.job.collective, scenario.job.dtype).empty();
  });
  if (!scenario.fabric.sharp || scenario.nodes == 1 || result.rows.empty() ||
      std::ranges::any_of(result.rows, &Row::sharp) || said) {
    return;
  }
  const Plan& plan = simulator.plans().front();
  const std::string cause = plan.sharp_requested
                                ? why_sharp_is_passed_over(plan, scenario.job, result.rows.back())
                                : "NCCL_COLLNET_ENABLE is not 1";
  result.notes.warn("sharp-unused", "the switches can reduce, but SHARP is not used: " + cause);
}

}  // namespace

SimulationResult simulate(const Scenario& scenario, const Options& options) {
  Options caching = options;
  if (!caching.search_cache) caching.search_cache = make_search_cache();
  const Simulator simulator(scenario, caching);
  SimulationResult result{.collective = scenario.job.collective, .ranks = simulator.plans().front().size()};
  require_root(scenario.job, result.ranks);
  const SweepSizes sweep = sweep_sizes(scenario, result.ranks);
  result.rows = simulator.sweep(result.collective, sweep.sizes);
  result.reduced_max_size = sweep.reduced_max_size;
  result.notes = simulator.notes();
  if (moves_tokens(result.collective)) {
    warn_of_token_job(scenario.job, scenario.node.gpu, sweep.sizes, result.notes);
  } else {
    warn_of_sizes_above_memory(scenario, sweep.sizes, result.notes);
    warn_of_idle_sharp(simulator, result);
    if (!result.rows.empty())
      warn_if_less_is_faster(simulator, std::ranges::max(result.rows, {}, &Row::size), caching, result.notes);
  }
  for (const Row& row : result.rows) warn_if_deep_tree(simulator.plans().front(), row, result.notes);
  std::vector<ErrorTerm> errors;
  for (const Row& row : result.rows) errors.insert(errors.end(), row.errors.begin(), row.errors.end());
  warn_of_unmeasured_paths(errors, result.notes);
  set_aside_idle_paths(errors, result.notes);
  return result;
}

}  // namespace collsim
