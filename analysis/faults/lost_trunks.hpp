// A fat tree joins each switch to every switch above its group by equally many cables. That pattern shows a
// lost cable or spine even where the rest still carry the load.
#pragma once

#include <map>
#include <vector>

#include "spec/switch_graph.hpp"

namespace collsim::detail {

/// By the index of each switch that breaks the pattern, the cables that it should have upwards over those
/// that it has.
std::map<int, double> lost_trunks(const SwitchGraph& graph, const std::vector<int>& levels);

}  // namespace collsim::detail
