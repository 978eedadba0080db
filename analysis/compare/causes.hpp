#pragma once

#include "analysis/compare/evidence.hpp"
#include "analysis/compare/logged_signs.hpp"

namespace collsim::detail {

struct Diagnosis {
  /// Likeliest first.
  std::vector<Cause> causes;
  /// The likeliest is a switch above the hosts, or something that the log shows of how the job was started.
  bool in_fabric = false;
  bool in_launch = false;
  /// Some cause is simulated to match, or shown by the logs.
  bool fits = false;
};

Diagnosis diagnose(const SlowRuns& slow_runs, const LossEvidence& evidence,
                   const std::vector<LoggedSign>& signs, Predictor& predictor);

}  // namespace collsim::detail
