// The rate of each link through time, for a timeline.
#pragma once

#include <map>

#include "predict/timeline.hpp"
#include "sim/scheduler.hpp"
#include "transport/flows.hpp"

namespace collsim::detail {

class LinkHistories {
 public:
  /// Records a run of `flows` that begins at `start`. Both this and `flows` must outlive it.
  sim::Observer observer(const Flows& flows, Duration start);
  std::vector<Timeline::LinkHistory> finish(const ClusterLinks& cluster_links) &&;

 private:
  void change_load(sim::LinkId link, Duration now, Bandwidth change);

  /// By the link's number in ClusterLinks.
  std::map<sim::LinkId, std::vector<Timeline::Sample>> samples_;
};

}  // namespace collsim::detail
