// Each run by itself, against its prediction.
#pragma once

#include "analysis/compare/compare.hpp"
#include "analysis/faults/design.hpp"
#include "analysis/predictor.hpp"

namespace collsim::detail {

/// Fills `result.runs`, in the order of `measured`, and returns their notes.
Notes judge_runs(const Design& design, const std::vector<MeasuredRun>& measured, Predictor& predictor,
                 Comparison& result);

}  // namespace collsim::detail
