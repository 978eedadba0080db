#include "predict/interval/error_model.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/embedded.hpp"
#include "core/mapped.hpp"
#include "core/text.hpp"

namespace collsim::detail {
namespace {

ErrorModel read_built_in_error_model() {
  const auto json = nlohmann::json::parse(embedded_files().at("error-model.json"));
  ErrorModel model{.unmeasured = json.at("unmeasured"),
                   .below = json.at("below"),
                   .above = json.at("above"),
                   .shared_if_alike = json.at("shared_if_alike"),
                   .shared_otherwise = json.at("shared_otherwise"),
                   .sites = json.at("sites")};
  // A new source has its prior until the next refit.
  for (std::size_t source = 0; source < kErrorSources.size(); ++source) {
    const ErrorSourceTraits& traits = kErrorSources.at(source);
    model.spreads.at(source) = json.at("spreads").value(traits.name, traits.prior_spread);
  }
  return model;
}

}  // namespace

int ErrorModel::sites_of(const std::string& path) const {
  const auto found = sites.find(path);
  return found == sites.end() ? 0 : found->second;
}

double ErrorModel::spread(std::size_t source, int measuring_sites) const {
  return spreads.at(source) * std::sqrt(1 + unmeasured / (1 + measuring_sites));
}

Interval ErrorModel::interval(Duration time, double combined_spread) const {
  return {time * std::exp(-below * combined_spread), time * std::exp(above * combined_spread)};
}

const ErrorModel& built_in_error_model() {
  static const ErrorModel model = read_built_in_error_model();
  return model;
}

ErrorTerm make_error_term(const Parameters& parameters, ErrorSource source, std::string_view hardware,
                          double share) {
  ErrorTerm term{.path = error_path(source, hardware), .share = share};
  const int sites = built_in_error_model().sites_of(term.path);
  term.spread = built_in_error_model().spread(static_cast<std::size_t>(source), sites);
  const auto narrowed = parameters.narrowed_paths().find(term.path);
  if (narrowed != parameters.narrowed_paths().end()) term.spread *= narrowed->second;
  term.measured = sites > 0 || narrowed != parameters.narrowed_paths().end();
  return term;
}

double combined_spread(std::span<const ErrorTerm> errors) {
  double variance = 0;
  for (const ErrorTerm& term : errors) variance += std::pow(term.share * term.spread, 2);
  return std::sqrt(variance);
}

Interval interval_around(Duration time, std::span<const ErrorTerm> errors) {
  return built_in_error_model().interval(time, combined_spread(errors));
}

void add_errors(std::vector<ErrorTerm>& sum, std::span<const ErrorTerm> part, double weight) {
  for (const ErrorTerm& term : part) {
    auto same = std::ranges::find(sum, term.path, &ErrorTerm::path);
    if (same == sum.end()) same = sum.insert(same, {term.path, 0, term.spread, term.measured});
    same->share += term.share * weight;
  }
}

void warn_of_unmeasured_paths(std::span<const ErrorTerm> errors, Notes& notes) {
  std::map<std::string, std::string> by_path;
  for (const ErrorTerm& term : errors) {
    if (term.measured || term.share < kTellingShare) continue;
    const std::string_view subject = kErrorSources.at(source_of_path(term.path)).subject;
    if (subject.empty()) continue;
    if (term.path.ends_with(kRegisteredMark)) {
      by_path[std::string(kRegisteredMark)] = "registered buffers";
      continue;
    }
    by_path[term.path] = fmt::format(fmt::runtime(subject), term.path.substr(term.path.find('/') + 1));
  }
  const auto subjects = mapped(by_path, [](const auto& entry) { return entry.second; });
  if (subjects.empty()) return;
  notes.warn("unfitted-path", fmt::format("no measured run stands behind {}, so the interval is wider; "
                                          "`collsim calibrate` fits your own runs",
                                          join(subjects, " or ")));
}

}  // namespace collsim::detail
