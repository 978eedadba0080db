// What Simulator does with its launches, one file each.
#pragma once

#include <vector>

#include "predict/launch.hpp"

namespace collsim::detail {

struct PlannedSystem {
  const Scenario& scenario;
  const std::vector<Plan>& plans;
  const ClusterLinks& cluster_links;
  const Options& options;
};

/// Per launch, a row per communicator.
std::vector<std::vector<Row>> time_launches(const PlannedSystem& system, const std::vector<Launch>& launches);

Accounting account_for(const PlannedSystem& system, const Launch& launch, Duration time);

Timeline record_timeline(const PlannedSystem& system, const Launch& launch, std::size_t most_transfers);

}  // namespace collsim::detail
