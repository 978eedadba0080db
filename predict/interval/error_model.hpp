// From a prediction's error terms to its interval. docs/accuracy.md has the method.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/error_sources.hpp"
#include "core/notes.hpp"
#include "core/parameters.hpp"
#include "predict/interval.hpp"

namespace collsim::detail {

/// From this share on, a run says something about a path, and a prediction rests on it.
inline constexpr double kTellingShare = 0.5;

/// Ends the path of a run on registered buffers, which runs other code on the same hardware.
inline constexpr std::string_view kRegisteredMark = "+registered";

/// The error term for the luck of ECMP's hashes. It is no error of the model, and so has no ErrorSource: its
/// share is the spread that the draws showed. No two runs have it in common.
inline constexpr std::string_view kHashPath = "ecmp/hashes";

/// What the errors of sites left out of the fit have shown.
struct ErrorModel {
  /// On hardware that many sites have measured.
  ByErrorSource<double> spreads{};
  /// The variance that is added where no site has, as a multiple. n sites leave 1 / (n + 1) of it.
  double unmeasured = 0;
  /// The interval's ends, in units of the combined spread. Machines are more often slower than faster.
  double below = 0;
  double above = 0;
  /// The share of a path's variance that two variants of one machine have in common, if they run the same
  /// algorithm and protocol, and if not.
  double shared_if_alike = 0;
  double shared_otherwise = 0;
  /// By path, how many sites have measured it.
  std::map<std::string, int> sites;

  [[nodiscard]] int sites_of(const std::string& path) const;
  [[nodiscard]] double spread(std::size_t source, int measuring_sites) const;
  [[nodiscard]] Interval interval(Duration time, double combined_spread) const;
};

/// That of data/error-model.json, which tools/refit writes.
const ErrorModel& built_in_error_model();

/// With the built-in spread, narrowed as far as the profiles in `parameters` say.
ErrorTerm make_error_term(const Parameters& parameters, ErrorSource source, std::string_view hardware,
                          double share);

double combined_spread(std::span<const ErrorTerm> errors);
Interval interval_around(Duration time, std::span<const ErrorTerm> errors);

/// For a time that is a sum: adds the terms of a part that makes up `weight` of it.
void add_errors(std::vector<ErrorTerm>& sum, std::span<const ErrorTerm> part, double weight);

/// Names the paths that these terms rest on and that nothing has measured.
void warn_of_unmeasured_paths(std::span<const ErrorTerm> errors, Notes& notes);

}  // namespace collsim::detail
