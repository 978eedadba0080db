// The flows of several jobs on one system's links, run by the scheduler.
#pragma once

#include <optional>
#include <vector>

#include "predict/sharing/job_flows.hpp"

namespace collsim::detail {

struct Contender {
  const std::vector<JobFlow>* flows = nullptr;
  /// Each flow begins again when it ends.
  bool repeats = false;
  /// Its flows send as fast as they can, and not at their mean rates.
  bool bursts = false;
  /// The run lasts until each flow of such a contender has ended once.
  bool timed = false;
  /// So many of its connections get one fair share between them.
  double per_share = 1;
};

/// Links are numbered as in ClusterLinks.
struct Contest {
  struct Outcome {
    /// When its bytes have been sent for the first time. Set for the flows of timed contenders.
    Duration end;
    /// At the start: the jam that pauses it, or else the fullest link that it shares with another contender.
    std::optional<sim::LinkId> meets_at;
    bool paused = false;
  };
  /// At the start, a link of several contenders, or a jam that pauses another.
  struct Meeting {
    sim::LinkId link = 0;
    double utilization = 0;
    /// Those that cross it.
    std::vector<int> contenders;
  };

  /// By contender, then by flow.
  std::vector<std::vector<Outcome>> outcomes;
  std::vector<Meeting> meetings;
};

Contest run_contest(const ClusterLinks& cluster_links, const std::vector<Contender>& contenders);

}  // namespace collsim::detail
