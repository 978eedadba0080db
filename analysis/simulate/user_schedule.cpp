#include "analysis/simulate/user_schedule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "algorithms/user_schedule/progress.hpp"
#include "algorithms/user_schedule/result.hpp"
#include "analysis/export/trace.hpp"
#include "analysis/note_weights.hpp"
#include "analysis/simulate/job_checks.hpp"
#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "planner/shared_gpu.hpp"
#include "planner/tuning/eligibility.hpp"
#include "predict/batch.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {
namespace {

/// NCCL's kernels take 96 of an SM's 65,536 registers for each thread.
constexpr int kThreadsPerSm = 65536 / 96;

/// Returns `scenario`.
const Scenario& require_same_ranks(const UserSchedule& schedule, const Scenario& scenario) {
  refuse_tokens(scenario.job.collective, "a schedule cannot stand for it");
  const int per_node = scenario.job.ranks_per_node();
  const std::int64_t ranks = std::int64_t{scenario.nodes} * per_node;
  if (ranks == schedule.ranks) return scenario;
  throw Error(
      schedule.origin,
      fmt::format("the schedule is for {} ranks, but the job has {}; {}", schedule.ranks, ranks,
                  schedule.ranks % per_node == 0 ? fmt::format("give --nodes {}", schedule.ranks / per_node)
                                                 : "choose them with --nodes and --devices"));
}

void require_resident_blocks(const UserSchedule& schedule, const Scenario& scenario) {
  const int resident = most_resident_blocks(scenario.node.gpu) *
                       std::max(1, kThreadsPerSm / interpreter_threads(schedule)) /
                       scenario.job.ranks_per_gpu;
  if (schedule.most_blocks() <= resident) return;
  throw Error(
      schedule.origin,
      fmt::format("rank {} has {} blocks, but only {} run at once on {}; it can deadlock when those wait "
                  "for one that has not begun",
                  std::ranges::max(schedule.blocks, {}, &UserSchedule::Block::number).rank,
                  schedule.most_blocks(), resident, scenario.node.gpu.name));
}

bool scales_its_sum(const Job& job) {
  return reduces(job.collective) && (job.reduction == "avg" || job.reduction == "mulsum");
}

bool is_selected(const UserSchedule& schedule, const Job& job, Bytes size) {
  return size > Bytes() && size >= schedule.min_size && size <= schedule.max_size &&
         size / job.dtype.size % schedule.chunks == 0 && !scales_its_sum(job);
}

void warn_of_unselected_sizes(const UserSchedule& schedule, const Job& job, Notes& notes) {
  std::string rule = fmt::format("for multiples of {}", count_of(schedule.chunks, "element"));
  if (schedule.min_size > Bytes()) rule += fmt::format(" from {} bytes", schedule.min_size.count());
  if (schedule.max_size < kLargestSize) rule += fmt::format(" up to {} bytes", schedule.max_size.count());
  if (scales_its_sum(job)) rule = "for sum, prod, min and max";
  notes.warn("schedule-not-selected",
             fmt::format(
                 "MSCCL picks this schedule only {}, and leaves other calls to NCCL; here every size runs it",
                 rule));
}

void add_runtime_notes(const UserSchedule& schedule, const Plan& plan, const Job& job, Notes& notes) {
  notes.assume("schedule-costs", "the schedule's steps cost what those of NCCL's own kernels do");
  if (schedule.in_place != schedule.out_of_place) {
    notes.assume("schedule-placement",
                 fmt::format("calls are {0}; the schedule is for no others, so only the times {0} hold",
                             schedule.in_place ? "in place" : "out of place"));
  }
  if (schedule.protocol == Protocol::LL128 && !ll128_is_safe(*plan.detail, Algorithm::Ring)) {
    notes.warn(
        "schedule-ll128",
        "LL128 can corrupt data on this system, where NCCL does not choose it; the proof does not cover "
        "that, so use LL or Simple");
  }
  if (schedule.channels > plan.coll_channels) {
    notes.warn(
        "schedule-channels",
        fmt::format("the schedule needs {0} channels, and NCCL makes {1}; run it with NCCL_MIN_NCHANNELS={0}",
                    schedule.channels, plan.coll_channels));
  }
  if (!schedule.collective) {
    notes.warn("schedule-custom", fmt::format("the result of a custom collective is not checked; its bus "
                                              "bandwidth and NCCL's times are those of {}",
                                              name_of(job.collective)));
  }
  if (job.collective == Collective::Broadcast || job.collective == Collective::Reduce)
    notes.warn("schedule-no-overlap",
               "NCCL's calls of this collective overlap, but the schedule's are timed one by one");
}

}  // namespace

void adopt_collective(const UserSchedule& schedule, const std::vector<Override>& overrides,
                      Scenario& scenario) {
  if (!schedule.collective || schedule.collective == scenario.job.collective) return;
  for (const Override& change : overrides) {
    if (change.pointer == "/job/collective")
      throw Error(change.origin,
                  fmt::format("the schedule sets the collective, to {}", name_of(*schedule.collective)));
  }
  scenario.job.collective = *schedule.collective;
}

ProvenSchedule::ProvenSchedule(const UserSchedule& schedule, const Scenario& scenario, const Options& options)
    : schedule_(schedule),
      simulator_(require_same_ranks(schedule, scenario), options),
      sweep_(sweep_sizes(scenario, schedule.ranks)),
      notes_(schedule.notes),
      timer_(simulator_.planned(), schedule, prove()) {}

std::vector<int> ProvenSchedule::prove() {
  const Scenario& scenario = simulator_.scenario();
  if (simulator_.planned().options.engine == Engine::SimGrid)
    throw Error("--engine", "simgrid cannot run a schedule; replay is its reference");
  if (simulator_.plans().size() > 1)
    throw Error("a schedule runs on one communicator, so it cannot be combined with NCCL_TESTS_SPLIT");
  require_root(scenario.job, schedule_.ranks);
  std::vector<int> order =
      prove_progress(schedule_, Pieces(simulator_.plans().front(), schedule_.protocol), sweep_.sizes);
  prove_result(schedule_, order, scenario.job.root, notes_);
  require_resident_blocks(schedule_, scenario);
  return order;
}

SimulationResult ProvenSchedule::simulate() {
  const Scenario& scenario = simulator_.scenario();
  const Plan& plan = simulator_.plans().front();
  SimulationResult result{.collective = scenario.job.collective,
                          .ranks = schedule_.ranks,
                          .rows = timer_.sweep(sweep_.sizes),
                          .reduced_max_size = sweep_.reduced_max_size,
                          .notes = simulator_.notes()};
  result.notes.merge(notes_);
  add_runtime_notes(schedule_, plan, scenario.job, result.notes);
  ScheduleComparison comparison{schedule_.name, schedule_.most_blocks()};
  std::vector<ErrorTerm> errors;
  for (const Row& nccl : simulator_.sweep(result.collective, sweep_.sizes)) {
    const Row& own = result.rows[comparison.sizes.size()];
    for (const Row* row : {&own, &nccl}) errors.insert(errors.end(), row->errors.begin(), row->errors.end());
    comparison.sizes.push_back({nccl, is_selected(schedule_, scenario.job, nccl.size)});
    if (!comparison.sizes.back().selected) warn_of_unselected_sizes(schedule_, scenario.job, result.notes);
    warn_if_deep_tree(plan, nccl, result.notes);
  }
  warn_of_sizes_above_memory(scenario, sweep_.sizes, result.notes);
  warn_of_unmeasured_paths(errors, result.notes);
  set_aside_idle_paths(errors, result.notes);
  result.schedule = std::make_shared<const ScheduleComparison>(std::move(comparison));
  return result;
}

Timeline ProvenSchedule::trace(std::size_t most_transfers) {
  return timer_.timeline(traced_size(sweep_.sizes), most_transfers);
}

}  // namespace collsim::detail
