// What Simulator does with its launches, one file each.
#pragma once

#include <vector>

#include "predict/launch.hpp"
#include "predict/system.hpp"

namespace collsim::detail {

struct PlannedSystem {
  /// Its job is not read, since each plan has its own.
  const Scenario& scenario;
  const std::vector<Plan>& plans;
  const std::vector<const Job*>& jobs;
  const ClusterLinks& cluster_links;
  const Options& options;

  [[nodiscard]] const Job& job(std::size_t communicator) const { return *jobs[communicator]; }
  [[nodiscard]] int ranks() const {
    int ranks = 0;
    for (const Plan& plan : plans) ranks += plan.size();
    return ranks;
  }
};

/// The launches may differ only in their sizes.
std::vector<TimedLaunch> time_launches(const PlannedSystem& system, const std::vector<Launch>& launches,
                                       bool with_link_times = false);

/// Of the communicators. nccl-tests averages the time over its processes.
Row mean_of(const std::vector<Row>& rows);

Accounting account_for(const PlannedSystem& system, const Launch& launch, Duration time);

Timeline record_timeline(const PlannedSystem& system, const Launch& launch, std::size_t most_transfers);

}  // namespace collsim::detail
