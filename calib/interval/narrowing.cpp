#include "calib/interval/narrowing.hpp"

#include <algorithm>
#include <cmath>

#include "calib/interval/estimate.hpp"
#include "predict/interval/error_model.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace {

/// The built-in spread counts as much as so many left-out curves, since the next run may be of another
/// collective or scale than any of them.
constexpr double kCurvesOfBuiltInSpread = 3;

double built_in_spread(std::vector<ErrorTerm> errors) {
  const ErrorModel& model = built_in_error_model();
  for (ErrorTerm& term : errors)
    term.spread = model.spread(source_of_path(term.path), model.sites_of(term.path));
  return combined_spread(errors);
}

std::pair<ErrorSource, std::string> sampled_path(const LinkSample& sample, const SampledLink& link) {
  using enum LinkSample::Operation;
  using enum SampledLink::Kind;
  const std::string& gpu = link.parts.gpu.family;
  if (sample.operation == Launch || sample.operation == GraphLaunch || sample.operation == Hop)
    return {ErrorSource::NodeLatency, gpu};
  if (link.kind == Network)
    return {ErrorSource::Network, fabric_kind_names().at(static_cast<std::size_t>(link.fabric))};
  if (link.kind == NvlinkDirect || link.kind == NvlinkSwitched) return {ErrorSource::Nvlink, gpu};
  if (link.through_cpu) return {ErrorSource::Cpu, link.parts.cpu.family};
  return {link.kind == Self ? ErrorSource::Blocks : ErrorSource::Pcie, gpu};
}

/// Of the rows that rest on each path. An error of 1 lies on an end of the built-in interval.
std::map<std::string, std::vector<WeightedError>> errors_by_path(const Observation& curve,
                                                                 const std::vector<Prediction>& predictions) {
  const ErrorModel& model = built_in_error_model();
  std::map<std::string, std::vector<WeightedError>> paths;
  for (std::size_t k = 0; k < predictions.size(); ++k) {
    const double error = std::log(curve.points[k].measured / predictions[k].time);
    const double end = built_in_spread(predictions[k].errors) * (error > 0 ? model.above : -model.below);
    for (const ErrorTerm& term : predictions[k].errors) {
      if (term.share >= kTellingShare) paths[term.path].push_back({error / end, term.share * term.share});
    }
  }
  return paths;
}

}  // namespace

std::map<std::string, double> narrowed_paths(const std::vector<Observation>& observations,
                                             const Predictions& fitted, const Predictions& left_out) {
  std::map<std::string_view, double> repeats;
  for (const Observation& each : observations) repeats[each.test] += each.is_machines_curve() ? 1 : 0;
  std::map<std::string, std::vector<WeightedError>> paths;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    for (const Prediction& prediction : fitted[i]) {
      for (const ErrorTerm& term : prediction.errors) {
        if (term.share >= kTellingShare) paths.try_emplace(term.path);
      }
    }
    if (!observations[i].is_machines_curve()) continue;
    for (const auto& [path, errors] : errors_by_path(observations[i], left_out[i])) {
      // A test counts once, however many rows and repeats it has.
      for (const auto& [error, weight] : errors)
        paths[path].push_back(
            {error, weight / static_cast<double>(errors.size()) / repeats[observations[i].test]});
    }
  }
  std::map<std::string, double> left;
  for (const auto& [path, errors] : paths) {
    double curves = 0;
    for (const WeightedError& each : errors) curves += each.weight;
    const double needed = error_passed_by(2 * kTailShare, errors);
    const double variance = std::lerp(1.0, needed * needed, curves / (curves + kCurvesOfBuiltInSpread));
    left[path] = std::min(std::sqrt(variance), 1.0);
  }
  return left;
}

std::vector<ErrorTerm> link_errors(const LinkSample& sample, const SampledLink& link,
                                   const Parameters& parameters) {
  const auto [source, hardware] = sampled_path(sample, link);
  if (hardware.empty()) return {};
  return {make_error_term(parameters, source, hardware, 1)};
}

}  // namespace collsim::detail
