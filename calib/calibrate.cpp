#include "calib/calibrate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "calib/interval/estimate.hpp"
#include "calib/interval/narrowing.hpp"
#include "core/error.hpp"
#include "core/mapped.hpp"
#include "core/parallel.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

/// In deviations of the prior.
constexpr double kSuspiciousShift = 3;
constexpr double kUnexplainedError = 0.25;
/// Tests are left out one by one up to this many, and beyond that in so many groups.
constexpr int kMostCurveGroups = 12;

/// What no fit may change stays as it is in use.
Parameters published_parameters(const Parameters& in_use) {
  Parameters parameters;
  for (const Parameter& each : in_use.all()) {
    parameters.set(each.name, each.spread > 0 ? each.prior : each.value);
    if (each.spread == 0) parameters.keep(each.name);
  }
  return parameters;
}

/// By name.
std::vector<std::string> sites_to_leave_out(const std::vector<Observation>& observations) {
  std::set<std::string> sites;
  for (const Observation& each : observations) {
    if (!each.stays_in_fit) sites.insert(each.site);
  }
  return {sites.begin(), sites.end()};
}

/// Each observation by the parameters of its group. One of group -1 gets no prediction.
Predictions predict_by_group(const std::vector<Observation>& observations, const std::vector<int>& groups,
                             const std::vector<Parameters>& fitted, int threads) {
  Predictions predictions(observations.size());
  parallel_for(observations.size(), threads, [&](std::size_t i) {
    if (groups[i] >= 0) predictions[i] = observations[i].predict_all(fitted[groups[i]], Fidelity::Exact);
  });
  return predictions;
}

/// By linearised fits without each group.
Predictions predict_groups_left_out(const std::vector<Observation>& observations,
                                    const std::vector<int>& groups, const FitSettings& settings,
                                    const Fit& fit) {
  std::vector<Parameters> fitted(std::ranges::max(groups) + 1);
  parallel_for(fitted.size(), settings.threads, [&](std::size_t group) {
    fitted[group] = refit_without(static_cast<int>(group), groups, observations, settings, fit);
  });
  return predict_by_group(observations, groups, fitted, settings.threads);
}

/// Of real machines' curves. The repeats of a test are left out together, since they predict each other
/// however wrong the model is. A single test has no other to be predicted from.
Predictions predict_each_curve_left_out(const std::vector<Observation>& observations,
                                        const FitSettings& settings, const Fit& fit) {
  std::map<std::string_view, int> tests;
  const std::vector<int> groups = mapped(observations, [&](const Observation& each) {
    if (!each.is_machines_curve()) return -1;
    return tests.try_emplace(each.test, static_cast<int>(tests.size()) % kMostCurveGroups).first->second;
  });
  return tests.size() > 1 ? predict_groups_left_out(observations, groups, settings, fit)
                          : Predictions(observations.size());
}

/// With `folds` by whole fits without so many groups of sites; else by a linearised fit without each site.
UnseenPredictions predict_sites_unseen(const std::vector<Observation>& observations, FitSettings settings,
                                       const Fit& fit, int folds) {
  const auto sites = sites_to_leave_out(observations);
  UnseenPredictions unseen;
  for (int site = 0; site < std::ssize(sites); ++site)
    unseen.groups[sites[site]] = folds > 1 ? site % folds : site;
  const std::vector<int> groups = mapped(observations, [&](const Observation& each) {
    return each.stays_in_fit ? -1 : unseen.groups.at(each.site);
  });
  // A warm start would bring in what the left-out sites taught.
  settings.start = settings.prior;
  unseen.predictions =
      folds > 1
          ? predict_by_group(observations, groups,
                             fit_without_each_group(observations, groups, folds, settings), settings.threads)
          : predict_groups_left_out(observations, groups, settings, fit);
  return unseen;
}

/// Link tests and a single test of NCCL cannot check a narrowing, so they leave that of an earlier profile
/// alone.
void narrow_intervals(const Predictions& fitted, const Predictions& left_out, Calibration& result) {
  const bool checked = std::ranges::any_of(left_out, [](const auto& each) { return !each.empty(); });
  for (const auto& [path, share] : narrowed_paths(result.evidence.observations, fitted, left_out)) {
    if (checked || !result.parameters.narrowed_paths().contains(path)) result.parameters.narrow(path, share);
  }
}

void judge_unseen(UnseenPredictions unseen, Calibration& result) {
  const auto& observations = result.evidence.observations;
  if (std::ranges::any_of(observations, &Observation::is_machines_curve))
    result.error_model = estimate_error_model(observations, unseen);
  set_unseen_intervals(observations, unseen);
  result.held_out = score_with_intervals(observations, unseen.predictions);
  for (std::size_t i = 0; i < observations.size(); ++i) {
    if (!observations[i].pcie_server) unseen.predictions[i].clear();
  }
  result.held_out_on_pcie = score_with_intervals(observations, unseen.predictions);
}

void warn_of_worsened(Calibration& result) {
  if (result.made_worse.empty()) return;
  const auto name = [&](const Worsening& each) {
    return result.evidence.observations[each.observation].name;
  };
  result.notes.warn("fit-made-worse",
                    fmt::format("the fit made {} worse; if some runs had a fault, fit again without them",
                                in_words(mapped(result.made_worse, name))));
}

void check_calibration_request(const Evidence& evidence, const CalibrationSettings& settings) {
  if (evidence.observations.empty()) throw Error("there is no measurement to fit");
  if (settings.most_rounds < 1) throw Error("a fit needs at least one round");
  const auto sites = static_cast<int>(sites_to_leave_out(evidence.observations).size());
  const int needed = std::max(settings.folds, settings.hold_out ? 2 : 0);
  if (sites < needed) {
    throw Error(fmt::format("leaving sites out needs measurements from at least {} sites; these are from {}",
                            needed, sites));
  }
}

void add_fit_warnings(const FitSettings& settings, Calibration& result) {
  for (const auto& row : result.table) {
    const Parameter& parameter = row.parameter;
    if (row.status != FitStatus::Fitted) continue;
    const double prior = settings.prior.value(parameter.name);
    if (parameter.value >= parameter.maximum * (1 - 1e-6)) {
      result.notes.warn(
          "parameter-at-ceiling",
          fmt::format("{} stopped at its physical ceiling of {}: is the system described right?",
                      parameter.name, parameter.maximum));
    } else if (std::abs(std::log(parameter.value / prior)) > kSuspiciousShift * parameter.spread) {
      result.notes.warn(
          "parameter-moved-far",
          fmt::format("{} went from {:.3g} to {:.3g}, further than healthy machines differ: rule "
                      "out a fault or a wrong description before relying on it",
                      parameter.name, prior, parameter.value));
    }
  }
  for (std::size_t i = 0; i < result.after.errors.size(); ++i) {
    if (result.after.errors[i] <= kUnexplainedError) continue;
    result.notes.warn("poor-fit",
                      fmt::format("{} is still off by {:.0f}% after the fit",
                                  result.evidence.observations[i].name, 100 * result.after.errors[i]));
  }
}

}  // namespace

Calibration calibrate(Evidence evidence, const CalibrationSettings& settings, const Options& options) {
  check_calibration_request(evidence, settings);
  Calibration result{.evidence = std::move(evidence)};
  const auto& observations = result.evidence.observations;
  const FitSettings fit_settings{
      .start = options.parameters,
      .prior = settings.from_scratch ? published_parameters(options.parameters) : options.parameters,
      .for_all_hardware = settings.from_scratch,
      .most_rounds = settings.most_rounds,
      .threads = options.threads,
      .progress = options.progress};
  const Fit fit = fit_parameters(observations, fit_settings);
  result.parameters = fit.parameters;
  narrow_intervals(fit.after, predict_each_curve_left_out(observations, fit_settings, fit), result);
  result.before = score(observations, fit.before);
  result.after = score(observations, fit.after);
  result.made_worse = worsenings(result.before, result.after);
  result.rounds = fit.rounds;
  for (const Parameter& parameter : fit.parameters.all()) {
    const std::size_t index = result.table.size();
    result.table.push_back({parameter, options.parameters.value(parameter.name),
                            parameter.value * fit.uncertainty[index], fit.status[index], fit.sites[index]});
  }
  if (settings.folds > 1 || settings.hold_out)
    judge_unseen(predict_sites_unseen(observations, fit_settings, fit, settings.folds), result);

  result.notes = result.evidence.notes;
  if (!fit.converged)
    result.notes.warn("fit-unfinished",
                      fmt::format("the fit was still improving after {} rounds", fit.rounds));
  if (result.held_out && !settings.from_scratch) {
    result.notes.warn("held-out-error-low",
                      "the held-out error is too low for any site that the built-in values were fitted to; "
                      "--from-scratch does not use them");
  }
  add_fit_warnings(fit_settings, result);
  warn_of_worsened(result);
  return result;
}

}  // namespace collsim::detail
