// The sets of hosts that an operator would try first.
#pragma once

#include <vector>

#include "analysis/place/pool.hpp"

namespace collsim::detail {

/// Rack by rack, each followed by the nearest of the others, so that a ring or a tree seldom changes leaves.
HostOrder in_cabling_order(const HostPool& pool, HostOrder hosts);

/// Of a pool, by name.
HostOrder first_hosts(int count);

/// Up to `most` sets of `count` hosts, the likeliest first. The first is sound and packed tightly, where that
/// can be. Others are spread evenly over more racks, which then lend the job their uplinks.
std::vector<HostOrder> seed_placements(const HostPool& pool, int count, std::size_t most);

}  // namespace collsim::detail
