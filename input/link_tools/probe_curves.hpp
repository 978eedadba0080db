// The collectives that collsim-probe timed with the user's NCCL.
#pragma once

#include <optional>
#include <vector>

#include "input/curves.hpp"

namespace collsim::detail {

/// Each ran on one node of `system`, or without one on the node that NCCL described in the file, or as
/// several nodes on one GPU of it. Those that cannot have run there are left out, with a warning in `notes`.
/// Throws Error for a damaged curve.
std::vector<MeasuredCurve> read_probe_curves(const JsonValue& file, const std::optional<Scenario>& system,
                                             Notes& notes);

}  // namespace collsim::detail
