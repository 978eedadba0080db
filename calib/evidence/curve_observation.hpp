#pragma once

#include "calib/evidence/observation.hpp"
#include "input/curves.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

/// Plans the curve's scenario once. Exact predictions use `options.engine`. Adds the plan's notes to `notes`.
Observation observe_curve(const MeasuredCurve& curve, const Options& options, Notes& notes);

}  // namespace collsim::detail
