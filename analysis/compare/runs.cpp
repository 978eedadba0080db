#include "analysis/compare/runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/as_logged.hpp"
#include "analysis/compare/shared_notes.hpp"
#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/statistics.hpp"

namespace collsim::detail {
namespace {

/// Link faults show best at the largest sizes, and the median of three ignores one disturbed row.
constexpr std::size_t kJudgedSizes = 3;

struct EqualRuns {
  std::shared_ptr<const Scenario> scenario;
  std::vector<std::size_t> members;
};

std::string identity_without_hosts(Scenario scenario) {
  scenario.hosts.clear();
  scenario.fabric.graph.reset();
  return Predictor::identity(scenario);
}

/// Simulates runs of one scenario together, at every size that any of them has.
void predict_equal_runs(const EqualRuns& equal, const std::vector<MeasuredRun>& measured,
                        Predictor& predictor, Comparison& result) {
  std::set<Bytes> distinct;
  for (const std::size_t index : equal.members) {
    for (const MeasuredRow& row : measured[index].rows) distinct.insert(row.size);
  }
  const std::vector<Bytes> sizes(distinct.begin(), distinct.end());
  const Simulator simulator = predictor.simulator(*equal.scenario);
  const Collective collective = simulator.scenario().job.collective;
  const int ranks = simulator.plans().front().size();
  const std::vector<Row> predicted = simulator.sweep(collective, sizes);
  result.notes.merge(simulator.notes());
  for (const std::size_t index : equal.members) {
    result.runs[index].scenario = equal.scenario;
    result.runs[index].ranks = ranks;
    for (const MeasuredRow& row : measured[index].rows) {
      result.runs[index].rows.push_back(
          {.size = row.size,
           .measured = row.time,
           .measured_busbw = row.size / row.time * bus_factor(collective, ranks),
           .predicted = predicted[std::ranges::lower_bound(sizes, row.size) - sizes.begin()],
           .wrong_values = row.wrong_values});
    }
  }
}

void predict_runs(const Scenario& system, const std::vector<MeasuredRun>& measured, const CabledHosts& cabled,
                  Predictor& predictor, Comparison& result, Notes& general, SharedNotes& notes) {
  std::optional<std::string> first_error;
  const auto give_up = [&](std::size_t index, const std::string& why) {
    result.runs[index].reason = why;
    Notes own = measured[index].notes;
    own.warn("run-not-compared", why + " (not compared)");
    notes.add(measured[index].file, own);
    // A test that cannot be simulated is no mistake in the input.
    const bool is_other_test = measured[index].possible.empty() && !measured[index].program.empty();
    if (!first_error && !measured[index].rows.empty() && !is_other_test) first_error = why;
  };
  std::map<std::string, EqualRuns> tests;
  for (std::size_t index = 0; index < measured.size(); ++index) {
    const MeasuredRun& run = measured[index];
    result.runs.push_back({.file = run.file,
                           .line = run.line,
                           .hosts = run.hosts(),
                           .network = run.network,
                           .states_release = run.launch.nccl.has_value(),
                           .wrong_values = run.wrong_values});
    try {
      Notes placed;
      Scenario scenario = scenario_for_run(run, system, placed);
      general.merge(scenario.notes);
      notes.add(run.file, placed);
      EqualRuns& equal = tests[identity_without_hosts(scenario) + cabled.cabling_key(job_hosts(scenario))];
      if (!equal.scenario) equal.scenario = std::make_shared<Scenario>(std::move(scenario));
      equal.members.push_back(index);
    } catch (const Error& error) {
      give_up(index, error.what());
    }
  }
  for (const auto& [identity, equal] : tests) {
    try {
      predict_equal_runs(equal, measured, predictor, result);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::BadInput) throw;
      for (const std::size_t index : equal.members)
        give_up(index, measured[index].place() + ": " + error.what());
    }
  }
  const bool none = std::ranges::all_of(result.runs, [](const ComparedRun& run) { return run.rows.empty(); });
  if (none && first_error) throw Error(*first_error);
}

/// False if no row moved any bytes.
bool mark_judged_rows(ComparedRun& run) {
  const bool has_large = std::ranges::any_of(run.rows, is_large_size, &ComparedRow::size);
  std::set<Bytes> sizes;
  for (const ComparedRow& row : run.rows) {
    if (has_large ? is_large_size(row.size) : row.size > Bytes(0)) sizes.insert(row.size);
  }
  while (sizes.size() > kJudgedSizes) sizes.erase(sizes.begin());
  for (ComparedRow& row : run.rows) row.judged = sizes.contains(row.size);
  return !sizes.empty();
}

/// A ratio that allows for the tolerance and for an end of the row's interval together.
double widened(double ratio, const Row& row, Duration end) {
  return std::exp(std::copysign(std::hypot(std::log(ratio), std::log(row.time / end)), row.time / end - 1));
}

/// The ratios between which a run is as predicted.
std::pair<double, double> expected_ratios(const ComparedRun& run, const Comparison& result) {
  const Row& row = std::ranges::max_element(run.rows, {}, &ComparedRow::size)->predicted;
  const double mark = row.time / row.interval.upper;
  const double least = result.pass_marks ? mark : 1 - result.tolerance;
  const double most = 1 + result.tolerance;
  if (is_large_size(row.size)) return {least, most};
  return {result.pass_marks ? mark : widened(least, row, row.interval.upper),
          widened(most, row, row.interval.lower)};
}

/// Where a single row would fail a run, the model's error in that row counts too, and so do the sizes below.
void allow_for_lone_row(const MeasuredRun& measured, ComparedRun& run, Notes& notes) {
  std::vector<ComparedRow> rows = run.rows;
  std::erase_if(rows, [](const ComparedRow& row) { return row.size == Bytes(0); });
  std::ranges::stable_sort(rows, std::greater<>(), &ComparedRow::size);
  const auto fails = [&](const ComparedRow& row) { return row.judged && row.ratio() < run.least_ratio; };
  if (std::ranges::count_if(rows, fails) != 1) return;
  rows.resize(std::min(rows.size(), kJudgedSizes));
  const auto lone = std::ranges::find_if(rows, fails);
  if (lone == rows.end()) return;
  std::vector<double> others;
  for (const ComparedRow& row : rows) {
    if (&row != &*lone) others.push_back(row.ratio());
  }
  const double least = widened(run.least_ratio, lone->predicted, lone->predicted.interval.upper);
  const auto is_inside = [](const ComparedRow& row) { return row.measured <= row.predicted.interval.upper; };
  if (!others.empty() && median_of(others) >= run.least_ratio && lone->ratio() >= least) {
    notes.warn("size-below-prediction",
               fmt::format("{}: only the row of {} is slow, and by no more than the model may err; run up to "
                           "8 GiB to be sure",
                           measured.place(), format_size(lone->size)));
  } else if (std::ranges::all_of(rows, is_inside)) {
    run.doubt = "that rests on one row, which lies within the model's error; run up to 8 GiB";
  } else {
    return;
  }
  run.least_ratio = least;
}

/// A job's calls that all overlap computation may reach only half their rate on sound hardware.
void allow_for_overlap(const MeasuredRun& measured, ComparedRun& run) {
  constexpr double kLeastShare = 0.5;
  const auto is_telling = [&](const MeasuredRow& row) {
    return row.disturbed && row.size == run.telling_row().size;
  };
  if (run.ratio < run.least_ratio * kLeastShare || std::ranges::none_of(measured.rows, is_telling)) return;
  run.least_ratio *= kLeastShare;
  run.doubt = "its calls scatter, as they do beside other work; run nccl-tests on the same hosts";
}

void judge_run(const MeasuredRun& measured, ComparedRun& run, const Comparison& result, Notes& notes) {
  std::vector<double> speeds;
  for (const ComparedRow& row : run.rows) {
    if (row.judged) speeds.push_back(std::log(row.ratio()));
  }
  const double ratio = std::exp(median_of(speeds));
  const auto [least, most] = expected_ratios(run, result);
  const Bytes largest = std::ranges::max(run.rows, {}, &ComparedRow::size).size;
  run.ratio = ratio;
  run.least_ratio = least;
  if (ratio < least && is_large_size(largest) && !result.pass_marks) allow_for_lone_row(measured, run, notes);
  if (ratio < run.least_ratio) allow_for_overlap(measured, run);
  run.below_prediction = ratio < run.least_ratio;
  run.above_prediction = ratio > most;
  run.verdict = run.below_prediction ? Verdict::Degraded : Verdict::Healthy;
  run.reason =
      fmt::format("busbw {} is {:.0f}% of the prediction",
                  is_large_size(largest) ? "at large sizes" : "up to " + format_size(largest), 100 * ratio);
  if (run.doubt.empty() && (result.pass_marks || !is_large_size(largest) || run.least_ratio < least))
    run.reason += fmt::format(", where {:.0f}% would pass", 100 * run.least_ratio);
  if (run.above_prediction) {
    notes.warn(
        "run-above-prediction",
        fmt::format("{}: the run is {:.0f}% above the prediction: the system as described lacks something "
                    "that the machine has, or the model is too low here, so a fault could go unseen",
                    measured.place(), 100 * (ratio - 1)));
  }
  const double lowest = std::exp(std::ranges::min(speeds));
  if (ratio >= least && is_large_size(largest) && lowest < least * std::min(ratio, 1.0)) {
    notes.warn("size-below-prediction",
               fmt::format("{}: a large size reaches only {:.0f}% of its prediction; repeat the run to see "
                           "whether it stays",
                           measured.place(), 100 * lowest));
  }
}

}  // namespace

bool ComparedRun::fell_back_to_sockets() const {
  return network.sockets == true && scenario && scenario->nodes > 1 &&
         scenario->fabric.kind != FabricSpec::Kind::Tcp && !scenario->job.env.contains("NCCL_IB_DISABLE");
}

bool ComparedRun::wrong_only_with_ll128() const {
  const auto fails_with_ll128 = [&](std::size_t at) {
    return at < rows.size() && rows[at].wrong_values && rows[at].predicted.choice.protocol == Protocol::LL128;
  };
  for (std::size_t at = 0; at < rows.size(); ++at) {
    // NCCL may change its protocol a size sooner or later than predicted.
    if (rows[at].wrong_values && !fails_with_ll128(at) && !fails_with_ll128(at - 1) &&
        !fails_with_ll128(at + 1))
      return false;
  }
  const auto is_right_without = [](const ComparedRow& row) {
    return !row.wrong_values && row.predicted.choice.protocol != Protocol::LL128;
  };
  return std::ranges::any_of(rows, &ComparedRow::wrong_values) && std::ranges::any_of(rows, is_right_without);
}

const ComparedRow& ComparedRun::telling_row() const {
  std::vector<const ComparedRow*> judged;
  for (const ComparedRow& row : rows) {
    if (row.judged) judged.push_back(&row);
  }
  std::ranges::stable_sort(judged, {}, &ComparedRow::size);
  return *judged.at(judged.size() / 2);
}

Notes judge_runs(const Design& design, const std::vector<MeasuredRun>& measured, Predictor& predictor,
                 Comparison& result) {
  Notes general;
  SharedNotes notes;
  predict_runs(design.system, measured, design.cabled, predictor, result, general, notes);
  for (std::size_t index = 0; index < measured.size(); ++index) {
    ComparedRun& run = result.runs[index];
    Notes own;
    if (mark_judged_rows(run)) {
      weigh_variables(design, measured[index], result, predictor, run, own);
      // A pass mark is the contract's, whatever NCCL chose.
      if (!result.pass_marks) follow_logged_choices(measured[index], predictor, run, own, general);
      judge_run(measured[index], run, result, own);
    } else if (!run.rows.empty()) {
      run.reason = "it moved no bytes";
    }
    notes.add(run.file, own);
    if (!run.wrong_values) continue;
    run.verdict = Verdict::Degraded;
    run.reason = "nccl-tests found wrong values; " + run.reason;
  }
  general.merge(notes.each_once());
  return general;
}

}  // namespace collsim::detail
