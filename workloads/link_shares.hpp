// A call as one flow: it needs a share of each link's time, and is slowed where the shares exceed the whole.
#pragma once

#include <vector>

#include "predict/system.hpp"

namespace collsim::detail {

/// A call that runs alone.
struct CallOnLinks {
  Duration time;
  LinkTimes links;
  /// Of one of its flows.
  Bandwidth rate;
};

/// Per link, the share of its time that each call needs. One GPU stands for all of a stage, so the same link
/// of every node counts as one, with its largest share. Cables between switches count one by one. Links that
/// the calls cannot overfill together are left out, and so are repeats.
std::vector<std::vector<float>> link_shares(const ClusterLinks& cluster_links,
                                            const std::vector<CallOnLinks>& calls);

}  // namespace collsim::detail
