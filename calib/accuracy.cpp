#include "calib/accuracy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/mapped.hpp"
#include "core/statistics.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {
namespace {

/// Replay is chaotic enough for another compiler to move a figure this far.
constexpr double kBaselineSlack = 0.002;
constexpr double kCoverageSlack = 0.02;
/// An error is clearly worse once it rises by half of its band's median target, and by this much.
constexpr double kLeastWorsening = 0.02;

double mean_error(const std::vector<double>& errors) {
  if (errors.empty()) return 0;
  return std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(errors.size());
}

BandError summarise_band(std::vector<double> errors) {
  if (errors.empty()) return {};
  std::sort(errors.begin(), errors.end());
  const std::size_t last = errors.size() - 1;
  const double median = median_of(errors);
  // Rounding the rank down would give the better of two curves, which lies below their median.
  return {.curves = static_cast<int>(errors.size()),
          .median = median,
          .p90 = std::max(errors[last * 9 / 10], median),
          .mean = mean_error(errors)};
}

Score score_times(const std::vector<Observation>& observations,
                  std::vector<std::vector<std::optional<Duration>>> times) {
  Score result{.times = std::move(times)};
  std::array<std::vector<double>, kSizeBands.size()> curves;
  std::vector<double> predicted;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    std::vector<double> all;
    std::array<std::vector<double>, kSizeBands.size()> rows;
    for (std::size_t k = 0; k < observations[i].points.size(); ++k) {
      const Point& point = observations[i].points[k];
      const auto time = result.times[i][k];
      if (!time) continue;
      all.push_back(std::abs(*time / point.measured - 1));
      if (observations[i].kind == Observation::Kind::Curve)
        rows.at(band_of(point.size)).push_back(all.back());
    }
    result.errors.push_back(mean_error(all));
    if (!all.empty()) predicted.push_back(result.errors.back());
    result.band_errors.emplace_back();
    for (std::size_t band = 0; band < rows.size(); ++band) {
      if (rows.at(band).empty()) continue;
      curves.at(band).push_back(mean_error(rows.at(band)));
      result.band_errors.back().at(band) = curves.at(band).back();
    }
  }
  result.mean = mean_error(predicted);
  std::transform(curves.begin(), curves.end(), result.bands.begin(), summarise_band);
  return result;
}

std::optional<Coverage> coverage_in(std::size_t band, const std::vector<Observation>& observations,
                                    const Predictions& predictions) {
  std::vector<double> shares;
  std::vector<double> widths;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    if (observations[i].kind != Observation::Kind::Curve) continue;
    std::vector<double> inside;
    std::vector<double> ratios;
    for (std::size_t k = 0; k < predictions[i].size(); ++k) {
      const Point& point = observations[i].points[k];
      if (band_of(point.size) != band) continue;
      const auto [lower, upper] = predictions[i][k].interval;
      inside.push_back(lower <= point.measured && point.measured <= upper ? 1 : 0);
      ratios.push_back(upper / lower);
    }
    if (inside.empty()) continue;
    shares.push_back(mean_error(inside));
    widths.push_back(median_of(ratios));
  }
  if (shares.empty()) return std::nullopt;
  return Coverage{mean_error(shares), median_of(widths)};
}

}  // namespace

std::size_t band_of(Bytes size) {
  std::size_t band = 0;
  while (size > kSizeBands.at(band).largest) ++band;
  return band;
}

Score score(const std::vector<Observation>& observations, const Predictions& predictions) {
  std::vector<std::vector<std::optional<Duration>>> times;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    times.emplace_back(observations[i].points.size());
    std::ranges::transform(predictions[i], times.back().begin(), &Prediction::time);
  }
  return score_times(observations, std::move(times));
}

Score score_with_intervals(const std::vector<Observation>& observations, const Predictions& predictions) {
  Score result = score(observations, predictions);
  for (const auto& each : predictions) result.intervals.push_back(mapped(each, &Prediction::interval));
  for (std::size_t band = 0; band < result.bands.size(); ++band)
    result.bands.at(band).coverage = coverage_in(band, observations, predictions);
  return result;
}

Score score_nccl_estimates(const std::vector<Observation>& observations) {
  const auto estimates = [](const Observation& each) { return mapped(each.points, &Point::nccl_estimate); };
  return score_times(observations, mapped(observations, estimates));
}

std::vector<Worsening> worsenings(const Score& before, const Score& after) {
  const auto loss = [](const Worsening& each) { return each.after - each.before; };
  std::vector<Worsening> found;
  for (std::size_t i = 0; i < before.errors.size(); ++i) {
    std::vector<Worsening> clear;
    for (std::size_t band = 0; band < kSizeBands.size(); ++band) {
      const Worsening here{i, band, before.band_errors[i].at(band).value_or(0),
                           after.band_errors[i].at(band).value_or(0)};
      if (loss(here) > std::max(kLeastWorsening, kSizeBands.at(band).median_target / 2))
        clear.push_back(here);
    }
    const Worsening whole{i, std::nullopt, before.errors[i], after.errors[i]};
    if (clear.empty() && loss(whole) > kLeastWorsening) clear.push_back(whole);
    if (!clear.empty()) found.push_back(std::ranges::max(clear, {}, loss));
  }
  std::ranges::stable_sort(found, std::greater<>(), loss);
  return found;
}

BandErrors read_accuracy_baseline(const std::filesystem::path& path) {
  constexpr int kMost = 1000000;
  const JsonValue file = JsonValue::read_file(path);
  file.check_version();
  BandErrors bands;
  for (std::size_t band = 0; band < bands.size(); ++band) {
    const auto figures = file.at("bands").find(kSizeBands.at(band).name);
    if (!figures) continue;
    bands.at(band) = {.curves = figures->at("curves").as_int(0, kMost),
                      .median = figures->at("median").as_number(0, kMost),
                      .p90 = figures->at("p90").as_number(0, kMost),
                      .mean = figures->at("mean").as_number(0, kMost)};
    if (const auto inside = figures->find("inside"))
      bands.at(band).coverage = {inside->as_number(0, 1), figures->at("width").as_number(1, kMost)};
  }
  return bands;
}

std::vector<std::string> accuracy_regressions(const BandErrors& now, const BandErrors& baseline) {
  std::vector<std::string> found;
  for (std::size_t band = 0; band < now.size(); ++band) {
    const BandError& is = now.at(band);
    const BandError& was = baseline.at(band);
    const std::string_view name = kSizeBands.at(band).name;
    if (is.curves != was.curves) {
      found.push_back(
          fmt::format("{} curves have {} sizes, but {} in the baseline", is.curves, name, was.curves));
      continue;
    }
    for (const auto& [label, figure] : {std::pair{"median", &BandError::median},
                                        {"90th-percentile", &BandError::p90},
                                        {"mean", &BandError::mean}}) {
      if (is.*figure <= was.*figure + kBaselineSlack) continue;
      found.push_back(fmt::format("the {} error at {} sizes rose from {:.1f}% to {:.1f}%", label, name,
                                  100 * was.*figure, 100 * is.*figure));
    }
    if (is.coverage && was.coverage && is.coverage->inside < was.coverage->inside - kCoverageSlack) {
      found.push_back(fmt::format("the intervals at {} sizes hold {:.0f}% of the rows, down from {:.0f}%",
                                  name, 100 * is.coverage->inside, 100 * was.coverage->inside));
    }
  }
  return found;
}

}  // namespace collsim::detail
