#include "analysis/study/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/batch.hpp"
#include "analysis/step/model/model_step.hpp"
#include "analysis/study/ranking.hpp"
#include "analysis/study/variants.hpp"
#include "core/parallel.hpp"
#include "simulator/interval/error_model.hpp"

namespace collsim::detail {
namespace {

/// Notes that differ from variant to variant could otherwise outnumber the rows.
constexpr std::size_t kMostStudyNotes = 20;

/// Throws Error for a layout that does not fit, which is then not worth timing.
StudyRow::Result measure_study_step(const Scenario& scenario, const Workload& workload,
                                    const Options& options, Notes& notes) {
  if (workload.training) {
    const std::string shortfall =
        memory_shortfall(scenario, workload, *workload.training, options.parameters);
    if (!shortfall.empty()) throw Error(shortfall);
  }
  StepResult step = simulate_step(scenario, workload, options, SharpComparison::Skipped);
  notes.merge(std::exchange(step.notes, {}));
  step.graph = {};
  step.run = {};
  for (StepCalls::Group& group : step.calls.groups)
    group.communicators = std::vector(1, group.communicators.front());
  const Row row{.time = step.timing.step, .interval = step.timing.interval, .errors = step.timing.errors};
  return {.row = row, .step = std::make_shared<const StepResult>(std::move(step))};
}

void measure_study_row(const Study& study, const Options& options, StudyRow& row) {
  if (!row.scenario) return;
  row.results.clear();
  row.notes = {};
  try {
    std::optional<Simulator> simulator;
    std::vector<ErrorTerm> errors;
    for (const Measure& measure : study.measures) {
      if (measure.is_step) {
        const Workload workload =
            read_workload(study.workloads.at(row.results.size()).with(row.workload_changes));
        row.results.push_back(measure_study_step(*row.scenario, workload, options, row.notes));
        continue;
      }
      if (!simulator) row.notes.merge(simulator.emplace(*row.scenario, options).notes());
      const Collective collective = measure.collective.value_or(row.scenario->job.collective);
      const auto [result, accounting] = simulator->account({collective, measure.size});
      row.results.push_back({collective, result, accounting.bottleneck});
      errors.insert(errors.end(), result.errors.begin(), result.errors.end());
      warn_if_above_gpu_memory(*row.scenario, measure.size, row.notes);
    }
    warn_of_unmeasured_paths(errors, row.notes);
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::Interrupted) throw;
    row.status = StudyRow::Status::Failed;
    row.reason = error.what();
    row.results.clear();
  }
}

/// The leaders that have only been screened: the first rows, including any that miss a requirement by less
/// than the tolerance, and the fastest row, from which the first tie is measured.
std::vector<std::size_t> unconfirmed_leaders(const Study& study, std::vector<StudyRow>& rows) {
  std::vector<std::size_t> order = rank_study_rows(study, rows, tie_tolerance(study, rows));
  std::erase_if(order, [&](std::size_t i) { return rows[i].status == StudyRow::Status::Failed; });
  if (order.empty() || study.confirm == 0) return {};
  const std::size_t fastest = *std::ranges::max_element(order, {}, [&](std::size_t i) {
    return std::pair(rows[i].status == StudyRow::Status::Ok, rows[i].results[study.objective].speed());
  });
  order.resize(std::min<std::size_t>(order.size(), study.confirm));
  if (std::ranges::count(order, fastest) == 0) order.push_back(fastest);
  std::erase_if(order, [&](std::size_t i) { return rows[i].confirmed; });
  return order;
}

/// Confirming may move a row down and an unconfirmed one up, so this repeats until the top is confirmed.
void confirm_study_leaders(const Study& study, const Options& options, int threads,
                           std::vector<StudyRow>& rows, TaskProgress& progress) {
  for (auto leaders = unconfirmed_leaders(study, rows); !leaders.empty();
       leaders = unconfirmed_leaders(study, rows)) {
    parallel_for(leaders.size(), threads, [&](std::size_t i) {
      measure_study_row(study, options, rows[leaders[i]]);
      rows[leaders[i]].confirmed = true;
      progress.finish_one();
    });
  }
}

Notes study_notes(const std::vector<StudyRow>& rows) {
  std::vector<const Notes*> sources;
  for (const StudyRow& row : rows) {
    if (row.status != StudyRow::Status::Failed) sources.push_back(&row.notes);
  }
  const Notes merged = merge_notes(sources, [&](const std::vector<std::size_t>& holders) {
    return fmt::format("in {} of {} variants", holders.size(), rows.size());
  });
  Notes notes;
  for (const auto* list : {&merged.warnings, &merged.assumptions}) {
    for (std::size_t at = 0; at < std::min(list->size(), kMostStudyNotes); ++at) notes.add((*list)[at]);
    if (list->size() <= kMostStudyNotes) continue;
    notes.add(
        {list->front().kind, "more-notes",
         fmt::format("{} more are listed with their rows by --format json", list->size() - kMostStudyNotes)});
  }
  if (sources.size() < rows.size()) {
    notes.warn("variants-cannot-run", fmt::format("{} of {} variants cannot run; their rows say why",
                                                  rows.size() - sources.size(), rows.size()));
  }
  if (rows.front().status == StudyRow::Status::Unmet)
    notes.warn("requirements-unmet", "no variant meets the requirements");
  if (std::ranges::any_of(rows, [](const StudyRow& row) { return row.placements > 1; })) {
    notes.assume(
        "symmetry",
        "one placement stands for those that are the same up to symmetry, though device numbers can sway "
        "NCCL; \"symmetry\": false simulates each");
  }
  return notes;
}

}  // namespace

double StudyRow::Result::speed() const {
  if (!step) return row.busbw.gbytes();
  return (step->model ? step->model->tokens : 1) / row.time.ms();
}

StudyResult run_study(const Study& study, const Options& options) {
  std::vector<StudyRow> rows = study_variants(study, options.threads);
  const bool screens = options.engine == Engine::Auto;
  const std::size_t leaders = screens ? std::min<std::size_t>(study.confirm, rows.size()) : 0;
  TaskProgress progress(options.progress, rows.size() + leaders);

  const Options careful = for_one_of_many(options);
  Options first_pass = careful;
  if (screens) first_pass.engine = Engine::Fast;
  parallel_for(rows.size(), options.threads, [&](std::size_t i) {
    measure_study_row(study, first_pass, rows[i]);
    progress.finish_one();
  });
  if (screens) confirm_study_leaders(study, careful, options.threads, rows, progress);

  StudyResult result{.tolerance = tie_tolerance(study, rows)};
  const Measure& objective = study.measures[study.objective];
  for (const std::size_t i : rank_study_rows(study, rows)) {
    StudyRow& row = result.rows.emplace_back(std::move(rows[i]));
    if (!row.scenario || objective.is_step) continue;
    Job& job = row.scenario->job;
    job.collective = objective.collective.value_or(job.collective);
    job.sizes = std::vector{objective.size};
  }
  result.notes = study_notes(result.rows);
  return result;
}

}  // namespace collsim::detail
