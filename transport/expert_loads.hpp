// What a dispatch or a combine puts on each link. Every rank mixes its tokens for all peers from the first to
// the last, so the loads keep their proportions, and no pair of ranks needs a flow of its own.
#pragma once

#include <vector>

#include "algorithms/expert_traffic.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// Weights are messages, for one token of every rank. Links are numbered as in ClusterLinks.
struct ExpertLoads {
  /// Of the SMs' own stores, within a domain.
  std::vector<sim::LinkUse> stores;
  /// Of the NICs.
  std::vector<sim::LinkUse> network;
  /// The longest way between two NICs; 0 if none sends.
  int switches = 0;
  /// Empty where they are so many that their luck evens out.
  std::vector<HashedPath> hashed;
  std::vector<sim::Feed> feeds;
};

struct ExpertLoadRequest {
  Collective collective = Collective::Dispatch;
  /// Between two ranks.
  int queue_pairs = 1;
  /// For a lossless fabric that other jobs share.
  bool with_feeds = false;
};

/// Throws Error if no path joins two NICs that must talk, or for too many connections.
ExpertLoads expert_loads(const ClusterLinks& cluster_links, const FabricSpec& fabric, const Plan& plan,
                         const ExpertTraffic& traffic, ExpertLoadRequest request);

}  // namespace collsim::detail
