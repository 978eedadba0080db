// The short cuts know only max-min sharing. So for them, the pauses of a lossless fabric are worked out once,
// with all flows sending that can at the same time, and each flow that they slow keeps that rate as a limit.
//
// A collective that crosses a jam is left out of its pauses. It waits for that link anyway, and so sends too
// little to keep it overfull.
#pragma once

#include <optional>

#include "sim/flow_graph.hpp"

namespace collsim::detail::sim {

/// The same flows and groups, with a private link for each such limit. Empty if pauses slow no flow.
/// Collective c has the groups from first_groups[c] up to first_groups[c + 1].
std::optional<FlowGraph> with_steady_pauses(const FlowGraph& graph, const GraphWork& works,
                                            std::span<const GroupId> first_groups);

}  // namespace collsim::detail::sim
