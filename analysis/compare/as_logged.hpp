// Corrects a run's prediction by what NCCL's own lines say of it.
#pragma once

#include "analysis/compare/compare.hpp"
#include "analysis/faults/design.hpp"

namespace collsim::detail {

/// Names the run's variables that cost bandwidth. Only the plan's own lower a pass mark. Those that the run
/// inherited may have been forgotten, and leave a slow one in doubt.
void weigh_variables(const Design& design, const MeasuredRun& measured, const Comparison& result,
                     Predictor& predictor, ComparedRun& run, Notes& notes);

/// Predicts each row with the algorithm, the protocol and the rings that NCCL logged. It does not follow
/// NCCL away from NVLS or SHARP where the log shows that the machine lacks them.
void follow_logged_choices(const MeasuredRun& measured, Predictor& predictor, ComparedRun& run, Notes& notes,
                           Notes& general);

}  // namespace collsim::detail
