// What a calibration takes off the intervals.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "calib/evidence/observation.hpp"
#include "calib/evidence/sampled_link.hpp"

namespace collsim::detail {

/// For each path that the observations measured, the share of its built-in spread that is left. Only curves
/// of real machines narrow a path, by their errors in `left_out`: the predictions of fits that had not seen
/// them, which may be empty. `fitted` are the predictions after the whole fit.
std::map<std::string, double> narrowed_paths(const std::vector<Observation>& observations,
                                             const Predictions& fitted, const Predictions& left_out);

/// The path that a link tool's sample measured, if its hardware is known.
std::vector<ErrorTerm> link_errors(const LinkSample& sample, const SampledLink& link,
                                   const Parameters& parameters);

}  // namespace collsim::detail
