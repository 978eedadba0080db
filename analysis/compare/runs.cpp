#include "analysis/compare/runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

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
/// Runs that differ at most in their hosts, by how those are cabled.
using RunsByCabling = std::map<std::string, EqualRuns>;

std::string identity_without_hosts(Scenario scenario) {
  scenario.hosts.clear();
  scenario.fabric.graph.reset();
  return Predictor::identity(scenario);
}

/// A dump shows the fabric as it is. A missing cable in it must not excuse the runs that it slows, so those
/// get the prediction of runs on sound hosts: of the ones that span most leaves.
void hold_to_sound_hosts(RunsByCabling& runs, const CabledHosts& cabled) {
  EqualRuns* sound = nullptr;
  std::size_t most_leaves = 0;
  std::vector<std::string> flawed;
  for (auto& [key, equal] : runs) {
    const std::vector<std::string> hosts = job_hosts(*equal.scenario);
    const std::size_t leaves = cabled.leaves(hosts).size();
    if (cabled.meet_flaw(hosts)) {
      flawed.push_back(key);
    } else if (leaves > most_leaves) {
      sound = &equal;
      most_leaves = leaves;
    }
  }
  if (sound == nullptr) return;
  for (const std::string& key : flawed)
    std::ranges::copy(runs.extract(key).mapped().members, std::back_inserter(sound->members));
}

/// Simulates runs of one scenario together, at every size that any of them has.
void predict_equal_runs(const EqualRuns& equal, const std::vector<MeasuredRun>& measured,
                        const CabledHosts& cabled, Predictor& predictor, Comparison& result) {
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
  const bool flawed = std::ranges::any_of(
      job_hosts(*equal.scenario), [&](const std::string& host) { return cabled.flaw(host).has_value(); });
  for (const std::size_t index : equal.members) {
    result.runs[index].scenario = equal.scenario;
    result.runs[index].allows_for_flaw = flawed;
    result.runs[index].ranks = ranks;
    for (const auto& [size, time] : measured[index].rows) {
      result.runs[index].rows.push_back({size, time, size / time * bus_factor(collective, ranks),
                                         predicted[std::ranges::lower_bound(sizes, size) - sizes.begin()]});
    }
  }
}

void predict_runs(const Scenario& system, const std::vector<MeasuredRun>& measured, const CabledHosts& cabled,
                  Predictor& predictor, Comparison& result, SharedNotes& notes) {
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
  std::map<std::string, RunsByCabling> tests;
  for (std::size_t index = 0; index < measured.size(); ++index) {
    const MeasuredRun& run = measured[index];
    result.runs.push_back({.file = run.file,
                           .line = run.line,
                           .hosts = run.hosts(),
                           .network = run.network,
                           .states_release = run.launch.nccl.has_value(),
                           .wrong_values = run.wrong_values});
    try {
      Scenario scenario = scenario_for_run(run, system);
      notes.add(run.file, scenario.notes);
      const std::vector<std::string> hosts = job_hosts(scenario);
      EqualRuns& equal =
          tests[identity_without_hosts(scenario) + cabled.domain_key(hosts)][cabled.cabling_key(hosts)];
      if (!equal.scenario) equal.scenario = std::make_shared<Scenario>(std::move(scenario));
      equal.members.push_back(index);
    } catch (const Error& error) {
      give_up(index, error.what());
    }
  }
  std::vector<EqualRuns> equal_runs;
  for (auto& [identity, runs] : tests) {
    // Faults that the system lists are meant to be allowed for.
    if (system.faults.empty()) hold_to_sound_hosts(runs, cabled);
    for (auto& [cabling, equal] : runs) equal_runs.push_back(std::move(equal));
  }
  for (const EqualRuns& equal : equal_runs) {
    try {
      predict_equal_runs(equal, measured, cabled, predictor, result);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::BadInput) throw;
      for (const std::size_t index : equal.members)
        give_up(index, measured[index].place() + ": " + error.what());
    }
  }
  const bool none = std::ranges::all_of(result.runs, [](const ComparedRun& run) { return run.rows.empty(); });
  if (none && first_error) throw Error(*first_error);
}

/// Marks the rows that count, and returns the logarithms of their measured over predicted rates.
std::vector<double> judged_speeds(ComparedRun& run) {
  const bool has_large = std::ranges::any_of(run.rows, is_large_size, &ComparedRow::size);
  std::set<Bytes> sizes;
  for (const ComparedRow& row : run.rows) {
    if (has_large ? is_large_size(row.size) : row.size > Bytes(0)) sizes.insert(row.size);
  }
  while (sizes.size() > kJudgedSizes) sizes.erase(sizes.begin());
  std::vector<double> speeds;
  for (ComparedRow& row : run.rows) {
    row.judged = sizes.contains(row.size);
    if (row.judged) speeds.push_back(std::log(row.predicted.time / row.measured));
  }
  return speeds;
}

/// The ratios between which a run is as predicted.
std::pair<double, double> expected_ratios(const ComparedRun& run, const Comparison& result) {
  const Row& row = std::ranges::max_element(run.rows, {}, &ComparedRow::size)->predicted;
  const double mark = row.time / row.interval.upper;
  const double least = result.pass_marks ? mark : 1 - result.tolerance;
  const double most = 1 + result.tolerance;
  if (is_large_size(row.size)) return {least, most};
  const auto widened = [](double ratio, double by) { return std::hypot(std::log(ratio), std::log(by)); };
  return {result.pass_marks ? mark : std::exp(-widened(least, mark)),
          std::exp(widened(most, row.time / row.interval.lower))};
}

void judge_run(const MeasuredRun& measured, ComparedRun& run, const Comparison& result, Notes& notes) {
  const std::vector<double> speeds = judged_speeds(run);
  if (speeds.empty()) {
    run.reason = "it moved no bytes";
    return;
  }
  const double ratio = std::exp(median_of(speeds));
  const auto [least, most] = expected_ratios(run, result);
  const Bytes largest = std::ranges::max(run.rows, {}, &ComparedRow::size).size;
  run.ratio = ratio;
  run.least_ratio = least;
  run.below_prediction = ratio < least;
  run.above_prediction = ratio > most;
  run.verdict = run.below_prediction ? Verdict::Degraded : Verdict::Healthy;
  run.reason =
      fmt::format("busbw {} is {:.0f}% of the prediction",
                  is_large_size(largest) ? "at large sizes" : "up to " + format_size(largest), 100 * ratio);
  if (result.pass_marks || !is_large_size(largest))
    run.reason += fmt::format(", where {:.0f}% would pass", 100 * least);
  if (run.above_prediction) {
    notes.warn(
        "run-above-prediction",
        fmt::format("{}: the run is {:.0f}% above the prediction: the system as described lacks something "
                    "that the machine has, or the model is too low here, so a fault could go unseen",
                    measured.place(), 100 * (ratio - 1)));
  }
  const double lowest = std::exp(std::ranges::min(speeds));
  if (!run.below_prediction && is_large_size(largest) && lowest < least * std::min(ratio, 1.0)) {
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

const ComparedRow& ComparedRun::telling_row() const {
  std::vector<const ComparedRow*> judged;
  for (const ComparedRow& row : rows) {
    if (row.judged) judged.push_back(&row);
  }
  std::ranges::stable_sort(judged, {}, &ComparedRow::size);
  return *judged.at(judged.size() / 2);
}

void judge_runs(const Scenario& system, const std::vector<MeasuredRun>& measured, const CabledHosts& cabled,
                Predictor& predictor, Comparison& result) {
  SharedNotes notes;
  predict_runs(system, measured, cabled, predictor, result, notes);
  for (std::size_t index = 0; index < measured.size(); ++index) {
    ComparedRun& run = result.runs[index];
    Notes own;
    if (!run.rows.empty()) judge_run(measured[index], run, result, own);
    notes.add(run.file, own);
    if (!run.wrong_values) continue;
    run.verdict = Verdict::Degraded;
    run.reason = "nccl-tests found wrong values; " + run.reason;
  }
  result.notes.merge(notes.each_once());
}

}  // namespace collsim::detail
