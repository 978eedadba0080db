#pragma once

#include "transport/accounting.hpp"
#include "transport/machine.hpp"

namespace collsim {

/// A link that is this busy, relative to the busiest link or thread block, holds the run back as much.
inline constexpr double kAboutAsFull = 0.85;

/// The busiest of `links`, which come busiest first and are not empty. But the links from a GPU to the
/// network often fill together, and if one of them hides an idle NIC it is that one: because of it NCCL runs
/// no further channel, and widening the others would gain nothing.
const LinkInfo& limiting_link(const std::vector<LinkLoad>& links, const Machine& machine);

}  // namespace collsim
