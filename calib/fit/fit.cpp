// A simulation is dear and has kinks where the bottleneck moves. So each round linearises it with the fast
// engine, solves the linear problem within a radius around each parameter, and keeps the step if it helps.
#include "calib/fit/fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "calib/fit/feeling_sites.hpp"
#include "core/mapped.hpp"
#include "core/parallel.hpp"

namespace collsim::detail {
namespace {

/// Radii are in the logarithm: at first a parameter may double or halve in a round.
constexpr double kWidestRadius = 0.7;
constexpr double kRadiusShrink = 0.4;
constexpr double kRadiusGrowth = 1.5;
constexpr int kTriesPerRound = 5;
constexpr double kWorthwhileGain = 0.001;
/// The exact engine corrects the fast one at the start, after this round, and at the end.
constexpr int kCorrectionRound = 2;
/// The curves' tolerances allow for differences between sites. Within one site those are what is sought.
constexpr double kOneSiteTolerance = 0.5;
constexpr double kOneSiteStepTolerance = 0.02;
/// No fit goes further than this factor's logarithm from the prior.
constexpr double kFurthestFromPrior = 7;

std::vector<Unknown> fit_unknowns(const Parameters& now, const Parameters& prior) {
  std::vector<Unknown> unknowns;
  for (const Parameter& parameter : now.all()) {
    const double centre = std::log(prior.value(parameter.name));
    const double reach = parameter.spread > 0 ? kFurthestFromPrior : 0;
    unknowns.push_back({.value = std::log(parameter.value),
                        .centre = centre,
                        .spread = parameter.spread,
                        .lowest = centre - reach,
                        .highest = std::min(centre + reach, std::log(parameter.maximum))});
  }
  return unknowns;
}

Parameters parameters_from_logs(const std::vector<double>& logs, const Parameters& prior) {
  Parameters result = prior;
  const auto table = prior.all();
  for (std::size_t j = 0; j < table.size(); ++j) {
    if (logs[j] == std::log(table[j].value)) continue;
    result.set(table[j].name, std::min(std::exp(logs[j]), table[j].maximum));
  }
  return result;
}

/// From log(predicted / measured) to predicted / measured - 1, by which accuracy is judged. A run that
/// something disturbed is always too slow, and so can count for no more than 1.
void make_relative(Misfit& misfit) {
  for (Slope& slope : misfit.slopes) slope.value *= std::exp(misfit.error);
  misfit.error = std::expm1(misfit.error);
}

/// A site's curves share much of their error, so n of them count as the root of n.
std::vector<Misfit> fit_misfits(const std::vector<Observation>& observations, const Predictions& predictions,
                                const std::vector<Sensitivity>& sensitivities,
                                const std::vector<bool>& left_out = {}) {
  std::map<std::string, int> curves;
  const auto is_left_out = [&](std::size_t i) { return !left_out.empty() && left_out[i]; };
  for (std::size_t i = 0; i < observations.size(); ++i) {
    if (observations[i].kind == Observation::Kind::Curve && !is_left_out(i)) ++curves[observations[i].site];
  }
  const bool one_site = std::ranges::all_of(
      observations, [&](const Observation& each) { return each.site == observations.front().site; });
  std::vector<Misfit> misfits;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    const Observation& each = observations[i];
    if (is_left_out(i)) continue;
    const bool curve = each.kind == Observation::Kind::Curve;
    for (std::size_t k = 0; k < each.points.size(); ++k) {
      const Point& point = each.points[k];
      misfits.push_back({.error = std::log(predictions[i][k].time / point.measured),
                         .tolerance = point.tolerance * (curve && curves.size() == 1 ? kOneSiteTolerance : 1),
                         .weight = point.weight / (curve ? std::sqrt(curves[each.site]) : 1)});
      if (one_site && each.kind == Observation::Kind::Step) misfits.back().tolerance = kOneSiteStepTolerance;
      if (!sensitivities[i].slopes.empty()) misfits.back().slopes = sensitivities[i].slopes[k];
      if (curve) make_relative(misfits.back());
    }
  }
  return misfits;
}

/// What the first round needs, by observation. It is the dearest round, and the same for any subset of them.
struct FitStart {
  Predictions quick;
  Predictions exact;
  std::vector<Sensitivity> sensitivities;
};

FitStart fit_start(const std::vector<Observation>& observations, const FitSettings& settings) {
  FitStart start{predict_all(observations, settings.start, Fidelity::Quick, settings.threads),
                 predict_all(observations, settings.start, Fidelity::Exact, settings.threads),
                 std::vector<Sensitivity>(observations.size())};
  parallel_for(observations.size(), settings.threads, [&](std::size_t i) {
    start.sensitivities[i] = sensitivity_of(observations[i], settings.start, start.quick[i], {});
  });
  return start;
}

class Fitter {
 public:
  Fitter(const std::vector<Observation>& observations, const FitSettings& settings, FitStart start)
      : observations_(observations),
        settings_(settings),
        now_{settings.start, start.quick},
        quick_then_(std::move(start.quick)),
        exact_then_(std::move(start.exact)),
        sensitivities_(std::move(start.sensitivities)),
        radii_(settings.start.all().size(), kWidestRadius),
        last_step_(radii_.size()) {}

  /// Fills in only `parameters`, `before`, `rounds` and `converged`.
  Fit search() {
    Fit fit{.before = exact_then_};
    while (fit.rounds < settings_.most_rounds && !fit.converged) {
      if (fit.rounds > 0) linearise();
      fit.converged = step() < kWorthwhileGain;
      if (++fit.rounds == kCorrectionRound && !fit.converged) correct();
      if (settings_.progress) settings_.progress(fit.rounds / (settings_.most_rounds + 1.0));
    }
    verdicts_ = judge_parameters();
    release_unsupported();
    fit.parameters = now_.parameters;
    return fit;
  }

  Fit run() {
    Fit fit = search();
    fit.after = correct();
    fit.uncertainty = problem_at(now_).deviations();
    for (const Parameter& parameter : fit.parameters.all()) {
      const std::size_t j = fit.status.size();
      fit.sites.push_back(feeling_sites(j, observations_, sensitivities_));
      fit.status.push_back(status_of(j, parameter, !fit.sites.back().empty()));
    }
    fit.sensitivities = std::move(sensitivities_);
    return fit;
  }

 private:
  struct Place {
    Parameters parameters;
    Predictions quick;
  };

  [[nodiscard]] Place place_at(const Parameters& parameters) const {
    return {parameters, predict_all(observations_, parameters, Fidelity::Quick, settings_.threads)};
  }

  [[nodiscard]] Place solution_of(const LinearFit& problem) const {
    return place_at(parameters_from_logs(problem.solve(), settings_.prior));
  }

  Predictions correct() {
    quick_then_ = now_.quick;
    exact_then_ = predict_all(observations_, now_.parameters, Fidelity::Exact, settings_.threads);
    return exact_then_;
  }

  void linearise() {
    parallel_for(observations_.size(), settings_.threads, [&](std::size_t i) {
      sensitivities_[i] = sensitivity_of(observations_[i], now_.parameters, now_.quick[i], sensitivities_[i]);
    });
  }

  [[nodiscard]] LinearFit problem_at(const Place& place) const {
    Predictions corrected = place.quick;
    for (std::size_t i = 0; i < corrected.size(); ++i) {
      for (std::size_t k = 0; k < corrected[i].size(); ++k) {
        corrected[i][k].time = corrected[i][k].time * (exact_then_[i][k].time / quick_then_[i][k].time);
      }
    }
    return {fit_misfits(observations_, corrected, sensitivities_),
            fit_unknowns(place.parameters, settings_.prior)};
  }

  [[nodiscard]] LinearFit problem_within_radii() const {
    LinearFit problem = problem_at(now_);
    for (std::size_t j = 0; j < radii_.size(); ++j) {
      Unknown& unknown = problem.unknowns[j];
      if (!is_read(j)) continue;
      const double from = std::clamp(unknown.value, unknown.lowest, unknown.highest);
      unknown.lowest = std::max(unknown.lowest, from - radii_[j]);
      unknown.highest = std::min(unknown.highest, from + radii_[j]);
    }
    return problem;
  }

  /// The share by which the cost fell.
  double step() {
    for (int attempt = 0; attempt < kTriesPerRound; ++attempt) {
      const LinearFit here = problem_within_radii();
      Place next = solution_of(here);
      const LinearFit there = problem_at(next);
      const bool better = there.cost() < here.cost();
      adapt_radii(here.unknowns, there.unknowns, better);
      if (!better) continue;
      now_ = std::move(next);
      return 1 - there.cost() / here.cost();
    }
    return 0;
  }

  /// A parameter that turns back has overshot, most likely across a kink.
  void adapt_radii(const std::vector<Unknown>& from, const std::vector<Unknown>& to, bool accepted) {
    double longest = 0;
    for (std::size_t j = 0; j < radii_.size(); ++j) {
      if (is_read(j)) longest = std::max(longest, std::abs(to[j].value - from[j].value));
    }
    for (std::size_t j = 0; j < radii_.size(); ++j) {
      const double step = to[j].value - from[j].value;
      if (!accepted) {
        radii_[j] = kRadiusShrink * std::min(radii_[j], longest);
        continue;
      }
      radii_[j] =
          std::min(kWidestRadius, radii_[j] * (step * last_step_[j] < 0 ? kRadiusShrink : kRadiusGrowth));
      last_step_[j] = step;
    }
  }

  [[nodiscard]] bool is_withheld(std::size_t index, const Parameter& parameter) const {
    return settings_.for_all_hardware &&
           generalises_one_site(index, parameter.name, observations_, sensitivities_);
  }

  [[nodiscard]] std::vector<FitVerdict> judge_parameters() const {
    LinearFit problem = problem_at(now_);
    const std::vector<Parameter> table = now_.parameters.all();
    for (std::size_t j = 0; j < table.size(); ++j) {
      Unknown& unknown = problem.unknowns[j];
      if (!is_read(j) || is_withheld(j, table[j])) unknown.lowest = unknown.highest = unknown.centre;
    }
    return problem.verdicts();
  }

  /// Returns to the prior what need not differ from it, and lets the others make up for that if it helps.
  void release_unsupported() {
    std::fill(radii_.begin(), radii_.end(), kRadiusShrink * kWidestRadius);
    LinearFit refit = problem_within_radii();
    LinearFit reset = refit;
    for (std::size_t j = 0; j < verdicts_.size(); ++j) {
      Unknown& unknown = reset.unknowns[j];
      const bool kept = verdicts_[j] == FitVerdict::Differs;
      unknown.lowest = unknown.highest = kept ? unknown.value : unknown.centre;
      if (!kept) refit.unknowns[j] = unknown;
    }
    Place plain = solution_of(reset);
    Place adjusted = solution_of(refit);
    now_ = std::move(problem_at(adjusted).cost() < problem_at(plain).cost() ? adjusted : plain);
  }

  [[nodiscard]] bool is_read(std::size_t parameter) const {
    return std::any_of(sensitivities_.begin(), sensitivities_.end(),
                       [&](const Sensitivity& each) { return each.read[parameter]; });
  }

  [[nodiscard]] FitStatus status_of(std::size_t index, const Parameter& parameter, bool felt) const {
    if (!is_read(index)) return FitStatus::Unused;
    if (parameter.spread == 0) return FitStatus::Fixed;
    if (felt && is_withheld(index, parameter)) return FitStatus::OneSite;
    if (verdicts_[index] == FitVerdict::Vague) return FitStatus::Undetermined;
    return verdicts_[index] == FitVerdict::Agrees ? FitStatus::Confirmed : FitStatus::Fitted;
  }

  const std::vector<Observation>& observations_;
  const FitSettings& settings_;
  Place now_;
  /// Both engines at one place; their ratio corrects the quick predictions elsewhere.
  Predictions quick_then_;
  Predictions exact_then_;
  std::vector<Sensitivity> sensitivities_;
  std::vector<double> radii_;
  std::vector<double> last_step_;
  std::vector<FitVerdict> verdicts_;
};

}  // namespace

Fit fit_parameters(const std::vector<Observation>& observations, const FitSettings& settings) {
  return Fitter(observations, settings, fit_start(observations, settings)).run();
}

std::vector<Parameters> fit_without_each_group(const std::vector<Observation>& observations,
                                               const std::vector<int>& groups, int count,
                                               const FitSettings& settings) {
  const FitStart all = fit_start(observations, settings);
  std::vector<Parameters> fitted;
  for (int group = 0; group < count; ++group) {
    std::vector<Observation> seen;
    FitStart start;
    for (std::size_t i = 0; i < observations.size(); ++i) {
      if (groups[i] == group) continue;
      seen.push_back(observations[i]);
      start.quick.push_back(all.quick[i]);
      start.exact.push_back(all.exact[i]);
      start.sensitivities.push_back(all.sensitivities[i]);
    }
    fitted.push_back(Fitter(seen, settings, std::move(start)).search().parameters);
  }
  return fitted;
}

Parameters refit_without(int group, const std::vector<int>& groups,
                         const std::vector<Observation>& observations, const FitSettings& settings,
                         const Fit& fit) {
  const std::vector<bool> left_out = mapped(groups, [&](int each) { return each == group; });
  const LinearFit problem{fit_misfits(observations, fit.after, fit.sensitivities, left_out),
                          fit_unknowns(fit.parameters, settings.prior)};
  return parameters_from_logs(problem.solve(), settings.prior);
}

}  // namespace collsim::detail
