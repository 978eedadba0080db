#pragma once

#include <vector>

#include "predict/accounting.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// Sets Accounting::links from the bytes on each link, and returns their numbers in the same order.
std::vector<sim::LinkId> list_busy_links(const ClusterLinks& cluster_links,
                                         const std::vector<double>& carried, Duration time,
                                         Accounting& accounting);

}  // namespace collsim::detail
