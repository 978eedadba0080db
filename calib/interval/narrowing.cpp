#include "calib/interval/narrowing.hpp"

#include <algorithm>
#include <cmath>

#include "predict/interval/error_model.hpp"
#include "spec/names.hpp"

namespace collsim::detail {
namespace {

/// A link tool measures the link, but not what NCCL makes of it: about half of the variance.
constexpr double kLinkToolShare = 0.7;

/// What the points that rest on one path say about it.
struct PathEvidence {
  double largest_share = 0;
  /// The weighted sum of the errors that the fit left, in built-in spreads.
  double misfit = 0;
  double weight = 0;
};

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

}  // namespace

std::map<std::string, double> narrowed_paths(const std::vector<Observation>& observations,
                                             const Predictions& fitted) {
  std::map<std::string, PathEvidence> paths;
  for (std::size_t i = 0; i < observations.size(); ++i) {
    for (std::size_t k = 0; k < fitted[i].size(); ++k) {
      const Point& point = observations[i].points[k];
      const Prediction& prediction = fitted[i][k];
      const double error = std::abs(std::log(point.measured / prediction.time));
      for (const ErrorTerm& term : prediction.errors) {
        if (term.share < kTellingShare) continue;
        PathEvidence& evidence = paths[term.path];
        evidence.largest_share = std::max(evidence.largest_share, term.share);
        evidence.misfit += point.weight * error / built_in_spread(prediction.errors);
        evidence.weight += point.weight;
      }
    }
  }
  // Only what runs on one machine have in common can be calibrated away.
  const double unshared = 1 - built_in_error_model().shared_otherwise;
  std::map<std::string, double> left;
  for (const auto& [path, evidence] : paths) {
    const double variance = std::clamp(std::pow(evidence.misfit / evidence.weight, 2), unshared, 1.0);
    left[path] = std::sqrt(std::lerp(1.0, variance, std::pow(evidence.largest_share, 2)));
  }
  return left;
}

std::vector<ErrorTerm> link_errors(const LinkSample& sample, const SampledLink& link,
                                   const Parameters& parameters) {
  const auto [source, hardware] = sampled_path(sample, link);
  if (hardware.empty()) return {};
  return {make_error_term(parameters, source, hardware, kLinkToolShare)};
}

}  // namespace collsim::detail
