// The short cuts know only max-min sharing. So for them, the pauses of a lossless fabric are worked out once,
// with all flows sending that can at the same time, and each flow that they slow keeps that rate as a limit.
#pragma once

#include <optional>

#include "sim/flow_graph.hpp"

namespace collsim::detail::sim {

/// The same flows and groups, with a private link for each such limit. Empty if pauses slow no flow.
std::optional<FlowGraph> with_steady_pauses(const FlowGraph& graph, const GraphWork& works);

}  // namespace collsim::detail::sim
