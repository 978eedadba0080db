// SimGrid's solver as a rate model: an independent check of MaxMinRates.
#pragma once

#include "sim/scheduler.hpp"

namespace collsim::detail::sim {

/// `replay` at SimGrid's rates. SimGrid keeps global state and aborts on what it dislikes, so this runs in a
/// child process, and its failure is an Error. Of the observer, only `progress` is called.
Finishes replay_with_simgrid(const FlowGraph& graph, const GraphWork& works, const Observer& observer = {});

}  // namespace collsim::detail::sim
