// A tree's critical path runs from a leaf to the root and back. It is the longest one, or it passes a domain
// that is slower than the others. The domains on such paths are the core. Each keeps its neighbours in both
// trees, and each neighbour its longest way down and its way up, which set when its steps come.
#pragma once

#include <vector>

#include "algorithms/schedule.hpp"
#include "transport/router.hpp"

namespace collsim::detail {

/// `suspects` are the domains that may be slower in each tree.
KeptDomains domains_on_critical_paths(const Schedule& schedule, const Router& router,
                                      const KeptDomains& suspects);

}  // namespace collsim::detail
