#pragma once

#include <vector>

#include "calib/evidence/observation.hpp"
#include "calib/fit/linear_fit.hpp"

namespace collsim::detail {

/// How an observation's quick predictions answer to the parameters.
struct Sensitivity {
  /// By point: d log(time) / d log(parameter), where that is not 0. Unknowns index Parameters::all().
  std::vector<std::vector<Slope>> slopes;
  /// By parameter: whether the predictions read it at all.
  std::vector<bool> read;
  /// Where the slopes were measured: each parameter's value, and each point's time.
  std::vector<double> values;
  std::vector<Duration> times;
};

/// `base` is the quick prediction at `parameters`. An `earlier` result, which may be empty, saves work:
/// it stands for as long as its slopes foretell `base`.
Sensitivity sensitivity_of(const Observation& observation, const Parameters& parameters,
                           const std::vector<Prediction>& base, const Sensitivity& earlier);

}  // namespace collsim::detail
