// An adapter keeps the factory's description if nothing set it, while the host's other adapters name the
// host.
#pragma once

#include <string>
#include <vector>

#include "spec/switch_graph.hpp"

namespace collsim::detail::dump {

/// Gives a host each unnamed adapter that is cabled where its neighbours have one that it lacks. Returns
/// those adapters, as in "gpu02 mlx5_3".
std::vector<std::string> claim_unnamed_adapters(SwitchGraph& graph);

}  // namespace collsim::detail::dump
