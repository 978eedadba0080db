// Where the copies of a token go in a dispatch, on average. A combine takes the same ways back.
//
// The low-latency mode sends a copy straight to each expert. The throughput mode sends one copy to each
// domain that needs the token, to the rank at the sender's own place, which passes one on to each rank that
// needs it.
#pragma once

#include <vector>

#include "planner/plan.hpp"

namespace collsim::detail {

/// Between domains: for each of its tokens, every sender sends so many copies to each receiver elsewhere.
struct Exchange {
  struct Receiver {
    Rank rank = 0;
    double copies = 0;
  };
  std::vector<Rank> senders;
  std::vector<Receiver> receivers;
};

/// All ranks have equally many tokens, and choose their experts alike. Counts are for one token of each.
struct ExpertTraffic {
  /// By rank, the copies that it gets of any one token.
  std::vector<double> to_rank;
  /// By rank, the ranks whose tokens it hands out within its domain, itself among them.
  std::vector<int> hands_out_for;
  /// The copies that a rank puts into its NIC's send buffers, one of which is for its own domain.
  double staged = 0;
  std::vector<Exchange> exchanges;
  /// With the redundant ones that make it equal for all.
  int experts_per_rank = 1;
};

/// NVLink domains or hosts. NCCL may split a host into several domains, but the gate knows nothing of that.
int nodes_for_gate(const Plan& plan);

/// Rank 0 is the busiest. Throws Error for a skew or a node limit that no routing can have.
ExpertTraffic expert_traffic(const Plan& plan, const Experts& experts);

}  // namespace collsim::detail
