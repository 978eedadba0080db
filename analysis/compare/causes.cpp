#include "analysis/compare/causes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/fault_catalog.hpp"
#include "core/parallel.hpp"

namespace collsim {
namespace {

/// A fault fits within the error that nine in ten healthy curves keep at large sizes, and a little more.
constexpr double kFittingError = 0.15;
/// Beyond this, the fast engine's time rules a fault out.
constexpr double kScreeningError = 0.25;
/// Two predictions closer than this are one, given the model's accuracy.
constexpr double kResolution = 0.08;
/// Small sizes vary between sites, but not by this factor.
constexpr double kLatencySpread = 2.5;
constexpr std::size_t kMostTestsAsEvidence = 6;

using Evidence = std::vector<const ComparedRun*>;

struct FittedCause {
  Cause cause;
  /// At the judged sizes of the degraded runs.
  std::vector<Duration> times;
};

double relative_gap(Duration a, Duration b) { return std::abs(a / b - 1); }

/// The median run of each distinct test, worst first, and then the healthy tests of other kinds on the same
/// hosts, which a fault must leave healthy.
Evidence evidence_for(const Incident& incident, const std::vector<ComparedRun>& runs) {
  const auto ratio = [](const ComparedRun* run) { return run->ratio; };
  std::map<std::string, Evidence> tests;
  for (const std::size_t index : incident.runs) {
    tests[Predictor::identity(runs[index].scenario.value())].push_back(&runs[index]);
  }
  Evidence evidence;
  for (auto& [identity, equal] : tests) {
    std::ranges::stable_sort(equal, {}, ratio);
    evidence.push_back(equal[equal.size() / 2]);
  }
  std::ranges::stable_sort(evidence, {}, ratio);
  const std::vector<std::string> hosts = evidence.front()->hosts;
  for (const ComparedRun& run : runs) {
    if (run.verdict != Verdict::Healthy || run.hosts != hosts || hosts.empty()) continue;
    if (tests.try_emplace(Predictor::identity(run.scenario.value())).second) evidence.push_back(&run);
  }
  evidence.resize(std::min(evidence.size(), kMostTestsAsEvidence));
  return evidence;
}

/// The median of a size's rows, since nccl-tests can repeat a sweep.
Duration measured_at(const ComparedRun& run, Bytes size) {
  std::vector<Duration> times;
  for (const ComparedRow& row : run.rows) {
    if (row.size == size) times.push_back(row.measured);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

std::set<Bytes> judged_sizes(const ComparedRun& run) {
  std::set<Bytes> sizes;
  for (const ComparedRow& row : run.rows) {
    if (row.judged) sizes.insert(row.size);
  }
  return sizes;
}

class CauseFitter {
 public:
  CauseFitter(Evidence evidence, double tolerance, Predictor& predictor)
      : evidence_(std::move(evidence)), tolerance_(tolerance), predictor_(predictor) {}

  [[nodiscard]] std::optional<FittedCause> fit(const FaultFamily& family) const {
    const Hypothesis* hypothesis = closest_degree(family);
    if (hypothesis == nullptr) return std::nullopt;
    FittedCause fitted{{.cause = hypothesis->cause, .confirm = family.confirm}};
    double error_sum = 0;
    for (const ComparedRun* run : evidence_) {
      if (!fits_run(*hypothesis, *run, fitted.times, error_sum)) return std::nullopt;
    }
    fitted.cause.error = error_sum / static_cast<double>(fitted.times.size());
    return fitted;
  }

 private:
  [[nodiscard]] std::optional<Duration> time_with(const Hypothesis& hypothesis, const ComparedRun& run,
                                                  Bytes size, Engine engine) const {
    Scenario faulty = run.scenario.value();
    hypothesis.apply(faulty);
    const auto row = predictor_.try_run(faulty, size, engine);
    return row ? std::optional(row->time) : std::nullopt;
  }

  /// Screens at one size of the worst run, and stops at the first degree that is worse than the measurement.
  [[nodiscard]] const Hypothesis* closest_degree(const FaultFamily& family) const {
    const ComparedRun& run = *evidence_.front();
    const auto sizes = judged_sizes(run);
    const Bytes size = *std::next(sizes.begin(), std::ssize(sizes) / 2);
    const Duration healthy = std::ranges::find(run.rows, size, &ComparedRow::size)->predicted.time;
    const Duration measured = healthy / run.ratio.value();
    const Hypothesis* closest = nullptr;
    double least = kScreeningError;
    for (const Hypothesis& hypothesis : family.degrees) {
      const auto time = time_with(hypothesis, run, size, Engine::Fast);
      if (!time) continue;
      // Of degrees that do the same harm, the mildest is the likeliest.
      if (const double gap = relative_gap(*time, measured); gap < least - 0.01) {
        least = gap;
        closest = &hypothesis;
      }
      if (*time > measured) break;
    }
    return closest;
  }

  bool fits_run(const Hypothesis& hypothesis, const ComparedRun& run, std::vector<Duration>& times,
                double& error_sum) const {
    const auto sizes = judged_sizes(run);
    if (run.verdict == Verdict::Healthy) {
      const auto time = time_with(hypothesis, run, *sizes.rbegin(), Engine::Fast);
      return time && measured_at(run, *sizes.rbegin()) / *time >= 1 - tolerance_;
    }
    if (too_slow_at_small_size(hypothesis, run)) return false;
    double errors = 0;
    for (const Bytes size : sizes) {
      const auto time = time_with(hypothesis, run, size, confirming_engine(predictor_.options()));
      if (!time) return false;
      times.push_back(*time);
      errors += relative_gap(*time, measured_at(run, size));
    }
    error_sum += errors;
    // With a tight tolerance a fault that does nothing would fit too, so it must close half of the gap.
    const double gap = 1 - run.ratio.value();
    return errors / static_cast<double>(sizes.size()) <= std::min(kFittingError, gap / 2);
  }

  [[nodiscard]] bool too_slow_at_small_size(const Hypothesis& hypothesis, const ComparedRun& run) const {
    const auto small =
        std::ranges::find_if(run.rows, [](const ComparedRow& row) { return row.size > Bytes(0); });
    if (small->size > kMiB) return false;
    const auto time = time_with(hypothesis, run, small->size, Engine::Fast);
    return time && *time > std::max(small->measured, small->predicted.time) * kLatencySpread;
  }

  Evidence evidence_;
  double tolerance_;
  Predictor& predictor_;
};

std::vector<Cause> causes_of_incident(const Comparison& comparison, const Incident& incident,
                                      Predictor& predictor) {
  const Evidence evidence = evidence_for(incident, comparison.runs);
  const ComparedRun& worst = *evidence.front();
  const Scenario& scenario = worst.scenario.value();
  const Options fast{.engine = Engine::Fast, .parameters = predictor.options().parameters};
  const NodeLoad load(predictor.simulator(scenario).with_options(fast),
                      {scenario.job.collective, *judged_sizes(worst).rbegin()});
  const auto families = fault_catalog(worst, load, incident.hosts);

  const CauseFitter fitter(evidence, comparison.tolerance, predictor);
  std::vector<std::optional<FittedCause>> tried(families.size());
  parallel_for(families.size(), predictor.options().threads,
               [&](std::size_t at) { tried[at] = fitter.fit(families[at]); });
  std::vector<FittedCause> fits;
  for (auto& fit : tried) {
    if (fit) fits.push_back(*std::move(fit));
  }

  std::vector<Cause> causes;
  for (const FittedCause& fit : fits) {
    Cause& cause = causes.emplace_back(fit.cause);
    cause.hosts = incident.hosts;
    for (const FittedCause& other : fits) {
      const auto close = [](Duration a, Duration b) {
        return relative_gap(std::max(a, b), std::min(a, b)) < kResolution;
      };
      if (&other != &fit && std::ranges::equal(fit.times, other.times, close)) {
        cause.indistinguishable_from.push_back(other.cause.cause);
      }
    }
  }
  return causes;
}

}  // namespace

std::vector<Cause> find_causes(const Comparison& comparison, const std::vector<Incident>& incidents,
                               Predictor& predictor, Notes& notes) {
  std::vector<Cause> causes;
  for (const Incident& incident : incidents) {
    const auto found = causes_of_incident(comparison, incident, predictor);
    causes.insert(causes.end(), found.begin(), found.end());
    if (found.empty() && incidents.size() > 1) {
      notes.warn(fmt::format("no single modelled fault fits {} and the runs like it",
                             comparison.runs[incident.runs[0]].file));
    }
  }
  std::ranges::stable_sort(causes, {}, &Cause::error);
  return causes;
}

}  // namespace collsim
