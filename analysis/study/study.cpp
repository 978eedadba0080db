#include "analysis/study/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/study/designs.hpp"
#include "analysis/study/hardware.hpp"
#include "analysis/study/measuring.hpp"
#include "analysis/study/ranking.hpp"
#include "analysis/study/tuning.hpp"
#include "analysis/study/variants.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"
#include "predict/batch.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {
namespace {

/// Notes that differ from variant to variant could otherwise outnumber the rows.
constexpr std::size_t kMostStudyNotes = 20;
/// All ways to fill four of eight slots.
constexpr std::size_t kMostMirrorImages = 70;
/// The fast engine errs by as much.
constexpr double kLeastLead = 0.02;

class StudyRun {
 public:
  StudyRun(const Study& study, const Options& options)
      : study_(study),
        variants_(study_variants(study, options.threads)),
        rows_(variants_.rows),
        threads_(options.threads),
        careful_(for_one_of_many(options)),
        screening_(careful_),
        progress_(options.progress, rows_.size() + std::min<std::size_t>(study.confirm, rows_.size())),
        imitated_speeds_(rows_.size()) {
    if (options.engine == Engine::Auto) screening_.engine = Engine::Fast;
  }

  std::vector<StudyRow> rows() && {
    link_included_designs(rows_, threads_);
    screen();
    // What a leader gains on a closer look is due to the designs that include it.
    for (int round = 0; round < 2; ++round) {
      if (study_.tune) imitate_faster_parts();
      examine_leaders();
    }
    std::vector<StudyRow> ranked;
    ranked.reserve(rows_.size());
    for (const std::size_t at : rank_study_rows(study_, rows_)) ranked.push_back(std::move(rows_[at]));
    return ranked;
  }

 private:
  [[nodiscard]] double speed(const StudyRow& row) const {
    return row.results.empty() ? 0 : row.results[study_.objective].speed();
  }

  /// Mirror images mostly need the same variables, so those that the study lists wait for the first of them.
  void screen() {
    for (const bool originals : {true, false}) {
      parallel_for(rows_.size(), threads_, [&](std::size_t at) {
        if ((variants_.originals[at] == at) != originals) return;
        tune_study_row(study_, screening_, {.mirror = originals ? nullptr : &rows_[variants_.originals[at]]},
                       rows_[at]);
        progress_.finish_one();
      });
    }
  }

  /// The variables that make a design run as a part of it does.
  [[nodiscard]] std::vector<Variables> imitations(const StudyRow& whole, const StudyRow& part) const {
    std::vector<Variables> hints = {whole.tuning, part.tuning};
    const auto ports = DesignHardware(*whole.scenario).ports_shared_with(DesignHardware(*part.scenario));
    if (!ports.empty()) hints.emplace_back(part.tuning)["NCCL_IB_HCA"] = "=" + join(ports, ",");
    const StudyRow::Result& wanted = part.results[study_.objective];
    if (!wanted.step && wanted.row.choice.algorithm != whole.results[study_.objective].row.choice.algorithm) {
      for (const Variables& beside : {whole.tuning, part.tuning})
        hints.emplace_back(beside)["NCCL_ALGO"] = name_of(wanted.row.choice.algorithm);
    }
    return hints;
  }

  /// Where less hardware is faster, the design that includes it tries to do the same.
  void imitate_faster_parts() {
    std::vector<std::pair<std::size_t, TuningSearch>> searches;
    for (std::size_t at = 0; at < rows_.size(); ++at) {
      const StudyRow& whole = rows_[at];
      if (whole.results.empty() || whole.includes.empty()) continue;
      const StudyRow& part =
          rows_[std::ranges::max(whole.includes, {}, [&](std::size_t i) { return speed(rows_[i]); })];
      if (speed(part) <= std::max(speed(whole), imitated_speeds_[at]) * (1 + kLeastLead)) continue;
      imitated_speeds_[at] = speed(part);
      searches.emplace_back(
          at, TuningSearch{whole.examined ? TuningSearch::Reach::All : TuningSearch::Reach::Hints,
                           imitations(whole, part)});
    }
    parallel_for(searches.size(), threads_, [&](std::size_t at) {
      StudyRow& row = rows_[searches[at].first];
      tune_study_row(study_, row.examined ? careful_ : screening_, searches[at].second, row);
    });
  }

  /// The leaders that have only been screened: the first rows, including any that miss a requirement by less
  /// than the tolerance, and the fastest row, from which the first tie is measured.
  std::vector<std::size_t> unexamined_leaders() {
    std::vector<std::size_t> order = rank_study_rows(study_, rows_, tie_tolerance(study_));
    std::erase_if(order, [&](std::size_t i) { return rows_[i].status == StudyRow::Status::Failed; });
    if (order.empty() || study_.confirm == 0) return {};
    const std::size_t fastest = std::ranges::max(order, {}, [&](std::size_t i) {
      return std::pair(rows_[i].status == StudyRow::Status::Ok, speed(rows_[i]));
    });
    order.resize(std::min<std::size_t>(order.size(), study_.confirm));
    if (std::ranges::count(order, fastest) == 0) order.push_back(fastest);
    std::erase_if(order, [&](std::size_t i) { return rows_[i].examined; });
    return order;
  }

  /// A closer look may move a row down and another up, so this repeats until the top has had one.
  void examine_leaders() {
    for (auto leaders = unexamined_leaders(); !leaders.empty(); leaders = unexamined_leaders()) {
      parallel_for(leaders.size(), threads_, [&](std::size_t leader) {
        StudyRow& row = rows_[leaders[leader]];
        // The names of ports do not carry over to a mirror image.
        if (row.placements > 1 && !row.tuning.contains("NCCL_IB_HCA"))
          take_best_mirror(variants_.mirror_images(leaders[leader], kMostMirrorImages), row);
        tune_study_row(study_, careful_, {TuningSearch::Reach::All, {row.tuning}}, row);
        row.examined = true;
        row.confirmed = careful_.engine != screening_.engine;
        progress_.finish_one();
      });
    }
  }

  /// Device numbers sway NCCL's search, so mirror images can differ.
  void take_best_mirror(std::vector<StudyRow> images, StudyRow& row) const {
    Options quick = careful_;
    quick.engine = Engine::Fast;
    const auto speed_of = [&](const StudyRow& image) {
      const Scenario scenario = with_variables(*image.scenario, row.tuning);
      return DesignTimer(study_, scenario, row.workload_changes, quick, DesignTimer::Detail::Times)
          .time(study_.objective)
          .speed();
    };
    double fastest = speed_of(row);
    double slowest = fastest;
    for (StudyRow& image : images) {
      if (!image.scenario) continue;
      const double speed = speed_of(image);
      slowest = std::min(slowest, speed);
      if (speed <= fastest * (1 + kEqualSpeeds)) continue;
      fastest = speed;
      row.settings = std::move(image.settings);
      row.scenario = std::move(image.scenario);
    }
    if (fastest > 0) row.slowest_mirror = slowest / fastest;
  }

  const Study& study_;
  StudyVariants variants_;
  std::vector<StudyRow>& rows_;
  int threads_;
  Options careful_;
  Options screening_;
  TaskProgress progress_;
  /// Per row, the speed of the fastest part that it has tried to imitate.
  std::vector<double> imitated_speeds_;
};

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
    // The recommended design's own notes come first.
    const std::size_t own =
        (list == &merged.warnings ? rows.front().notes.warnings : rows.front().notes.assumptions).size();
    for (std::size_t at = 0; at < std::min(list->size(), kMostStudyNotes); ++at) {
      Note note = (*list)[at];
      note.minor = note.minor || at >= own;
      notes.add(std::move(note));
    }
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
  if (std::ranges::any_of(rows, [](const StudyRow& row) { return row.placements > 1 && !row.examined; }))
    notes.assume("symmetry", "behind the leaders, one placement stands for its mirror images");
  return notes;
}

}  // namespace

double StudyRow::Result::speed() const {
  if (!step) return row.busbw.gbytes();
  return (step->model ? step->model->tokens : 1) / row.time.ms();
}

StudyResult run_study(const Study& study, const Options& options) {
  StudyResult result{.rows = StudyRun(study, options).rows(), .tolerance = tie_tolerance(study)};
  const Measure& objective = study.measures[study.objective];
  for (StudyRow& row : result.rows) {
    if (!row.scenario) continue;
    Scenario& scenario = *row.scenario = with_variables(std::move(*row.scenario), row.tuning);
    if (!row.results.empty()) scenario.fabric.seed = row.results[study.objective].seed;
    if (objective.is_step) continue;
    scenario.job.collective = objective.collective.value_or(scenario.job.collective);
    // A design without experts or tokens has its reason already.
    if (!row.results.empty() || !moves_tokens(scenario.job.collective))
      set_job_sizes(scenario.job, sizes_of_measure(objective, scenario.job));
  }
  result.notes = study_notes(result.rows);
  return result;
}

}  // namespace collsim::detail
