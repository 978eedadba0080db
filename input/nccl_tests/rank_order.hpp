// Ranks are simulated as filling one host after another. A launcher may deal them to the hosts in turn.
#pragma once

#include <string>

#include "spec/scenario.hpp"

namespace collsim::detail {

/// Throws Error, at `place`, if dealing the ranks would change the job's traffic. For most jobs it does not,
/// since NCCL builds its rings, trees and all-to-all rounds by host.
void refuse_if_rank_order_counts(const Job& job, const std::string& place);

}  // namespace collsim::detail
