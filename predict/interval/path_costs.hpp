// How long each kind of path is busy, without running an engine.
#pragma once

#include <vector>

#include "core/error_sources.hpp"
#include "transport/flows.hpp"

namespace collsim::detail {

/// By source, the microseconds that its busiest link or flow needs for one byte of every flow.
using PathCosts = ByErrorSource<float>;

/// What one round of a communicator asks of its links, in the same unit.
struct RoundCosts {
  PathCosts paths{};
  /// Of PCIe, NVLink and the network, if their links ran at the brochure's rate. Without links that ECMP
  /// picks.
  PathCosts at_line_rate{};
  /// Under ECMP, of the busiest link between switches, and of the busiest link or flow elsewhere.
  float hashed = 0;
  float unhashed = 0;
  /// What `hashed` would be if the queue pairs hashed otherwise. Empty if none does.
  std::vector<float> rehashed;
};

/// One per communicator. Those that share a link are taken to move equally many bytes.
std::vector<RoundCosts> path_costs(const ClusterLinks& cluster_links, const Flows& flows);

/// Of uneven flows, for all the bytes of `works` and not for one of each flow.
RoundCosts uneven_path_costs(const ClusterLinks& cluster_links, const Flows& flows,
                             const sim::GraphWork& works);

}  // namespace collsim::detail
