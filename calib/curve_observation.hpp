#pragma once

#include "analysis/simulator.hpp"
#include "calib/observation.hpp"
#include "input/curves.hpp"

namespace collsim {

/// Plans the curve's scenario once. Exact predictions use `options.engine`. Adds the plan's notes to `notes`.
Observation observe_curve(const MeasuredCurve& curve, const Options& options, Notes& notes);

}  // namespace collsim
