#include "calib/calibrate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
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

UnseenPredictions predict_each_site_unseen(const std::vector<Observation>& observations,
                                           const FitSettings& settings, const Fit& fit) {
  const auto sites = sites_to_leave_out(observations);
  UnseenPredictions unseen{Predictions(observations.size())};
  for (int site = 0; site < std::ssize(sites); ++site) unseen.groups[sites[site]] = site;
  parallel_for(sites.size(), settings.threads, [&](std::size_t site) {
    const Parameters parameters = refit_without(sites[site], observations, settings, fit);
    for (std::size_t i = 0; i < observations.size(); ++i) {
      if (observations[i].site != sites[site] || observations[i].stays_in_fit) continue;
      unseen.predictions[i] = observations[i].predict_all(parameters, Fidelity::Exact);
    }
  });
  return unseen;
}

UnseenPredictions predict_each_fold_unseen(const std::vector<Observation>& observations, FitSettings settings,
                                           int folds) {
  // A warm start would bring in what the left-out sites taught.
  settings.start = settings.prior;
  const auto sites = sites_to_leave_out(observations);
  UnseenPredictions unseen{Predictions(observations.size())};
  for (int site = 0; site < std::ssize(sites); ++site) unseen.groups[sites[site]] = site % folds;
  const std::vector<int> groups = mapped(observations, [&](const Observation& each) {
    return each.stays_in_fit ? -1 : unseen.groups.at(each.site);
  });
  const std::vector<Parameters> fitted = fit_without_each_group(observations, groups, folds, settings);
  parallel_for(observations.size(), settings.threads, [&](std::size_t i) {
    if (groups[i] >= 0)
      unseen.predictions[i] = observations[i].predict_all(fitted[groups[i]], Fidelity::Exact);
  });
  return unseen;
}

void judge_unseen(UnseenPredictions unseen, Calibration& result) {
  const auto& observations = result.evidence.observations;
  if (std::ranges::any_of(observations, &is_unseen_curve))
    result.error_model = estimate_error_model(observations, unseen);
  set_unseen_intervals(observations, unseen);
  result.held_out = score_with_intervals(observations, unseen.predictions);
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
      .most_rounds = settings.most_rounds,
      .threads = options.threads,
      .progress = options.progress};
  const Fit fit = fit_parameters(observations, fit_settings);
  result.parameters = fit.parameters;
  for (const auto& [path, share] : narrowed_paths(observations, fit.after))
    result.parameters.narrow(path, share);
  result.before = score(observations, fit.before);
  result.after = score(observations, fit.after);
  result.made_worse = worsenings(result.before, result.after);
  result.rounds = fit.rounds;
  for (const Parameter& parameter : fit.parameters.all()) {
    const std::size_t index = result.table.size();
    result.table.push_back({parameter, options.parameters.value(parameter.name),
                            parameter.value * fit.uncertainty[index], fit.status[index]});
  }
  if (settings.folds > 1) {
    judge_unseen(predict_each_fold_unseen(observations, fit_settings, settings.folds), result);
  } else if (settings.hold_out) {
    judge_unseen(predict_each_site_unseen(observations, fit_settings, fit), result);
  }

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
