// nccl-tests prints the mean time of its threads, and the first ranks of a broadcast or reduce end early.
#pragma once

#include "sim/flow_graph.hpp"

namespace collsim::detail {

/// By how much the mean rank of a chain ends before the last, which takes `total` for all of `work`.
/// `link_weights` are the graph's.
Duration mean_lead(const sim::FlowGraph& graph, const std::vector<float>& link_weights, sim::GroupId chain,
                   const sim::GroupWork& work, Duration total);

}  // namespace collsim::detail
