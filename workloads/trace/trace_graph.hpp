// A trace does not say which kernel waited for which. This infers it from their order and the host's calls.
#pragma once

#include <vector>

#include "spec/trace.hpp"
#include "workloads/graph.hpp"

namespace collsim::detail {

/// With the recorded times, the graph runs exactly as recorded. `ops` is as in TraceCalls.
StepGraph trace_graph(const ProfilerTrace& trace, const std::vector<int>& ops);

}  // namespace collsim::detail
