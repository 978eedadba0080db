#pragma once

#include "predict/accounting.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// A link that is this busy, relative to the busiest link, holds the run back as much.
inline constexpr double kAboutAsFull = 0.85;

/// The busiest of `links`, which come busiest first and are not empty. The links from a GPU to the network
/// often fill together. If one of them hides an idle NIC it is that one, since NCCL runs no further channel
/// because of it; otherwise it is the port, for which the others were sized.
const LinkInfo& limiting_link(const std::vector<LinkLoad>& links, const ClusterLinks& cluster_links);

}  // namespace collsim::detail
