// Estimates the error model from predictions of sites that the fit had not seen.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "calib/evidence/observation.hpp"
#include "predict/interval/error_model.hpp"

namespace collsim::detail {

/// The errors that may lie beyond each end of the interval.
inline constexpr double kTailShare = 0.1;

struct WeightedError {
  double error = 0;
  double weight = 0;
};

/// The error that so large a share of the weight lies above, and at least 0.
double error_passed_by(double share, std::vector<WeightedError> errors);

struct UnseenPredictions {
  /// Empty for an observation that stays in the fit.
  Predictions predictions;
  /// By site. Each was predicted by a fit without all the sites of its group.
  std::map<std::string, int> groups;
};

/// Only the curves of real machines count. What they say little about keeps its prior.
ErrorModel estimate_error_model(const std::vector<Observation>& observations,
                                const UnseenPredictions& unseen);

/// Gives each curve the intervals of an error model that was estimated without its group.
void set_unseen_intervals(const std::vector<Observation>& observations, UnseenPredictions& unseen);

}  // namespace collsim::detail
