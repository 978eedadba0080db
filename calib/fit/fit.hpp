// Fits the parameter table to observations.
#pragma once

#include <functional>
#include <vector>

#include "calib/evidence/observation.hpp"
#include "calib/fit/sensitivity.hpp"

namespace collsim::detail {

struct FitSettings {
  /// Where the search starts.
  Parameters start;
  /// What is believed without the observations. Parameters that they do not determine get these values.
  Parameters prior;
  /// The result is meant for all hardware, so it takes nothing general from one site alone.
  bool for_all_hardware = false;
  /// Each round linearises the model once. The fit ends sooner when it stops improving.
  int most_rounds = 12;
  int threads = 1;
  /// Called with the share of the work that is done.
  std::function<void(double)> progress;
};

enum class FitStatus {
  Fitted,
  /// The predictions read it, but say too little about it.
  Undetermined,
  /// No prediction reads it.
  Unused,
  /// The table forbids fitting it.
  Fixed,
  /// The observations determine it, and agree with the prior within their error.
  Confirmed,
  /// It applies to more hardware than that of the one site that feels it.
  OneSite
};

struct Fit {
  Parameters parameters;
  /// All in the order of Parameters::all(). An uncertainty is the standard deviation of the logarithm.
  std::vector<FitStatus> status;
  std::vector<double> uncertainty;
  std::vector<std::vector<std::string>> sites;
  /// Exact, at the start and at the result.
  Predictions before;
  Predictions after;
  /// By observation, near the result.
  std::vector<Sensitivity> sensitivities;
  int rounds = 0;
  bool converged = false;
};

Fit fit_parameters(const std::vector<Observation>& observations, const FitSettings& settings);

/// For each group, the parameters of a whole fit to the observations of all others. `groups` has one number
/// per observation: from 0 to below `count`, or -1 for none.
std::vector<Parameters> fit_without_each_group(const std::vector<Observation>& observations,
                                               const std::vector<int>& groups, int count,
                                               const FitSettings& settings);

/// The same to first order around `fit`, which is of all observations.
Parameters refit_without(int group, const std::vector<int>& groups,
                         const std::vector<Observation>& observations, const FitSettings& settings,
                         const Fit& fit);

}  // namespace collsim::detail
