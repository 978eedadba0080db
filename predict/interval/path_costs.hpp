// How long each kind of path is busy, without running an engine.
#pragma once

#include <cstdint>
#include <vector>

#include "core/error_sources.hpp"
#include "transport/flows.hpp"

namespace collsim::detail {

/// By source, the microseconds that its busiest link or flow needs for one byte of every flow.
using PathCosts = ByErrorSource<float>;

/// What one round of a job asks of its links, in the same unit.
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

class PathCostFinder {
 public:
  explicit PathCostFinder(const ClusterLinks& cluster_links);

  /// One per job. Jobs that share a link are taken to move equally many bytes.
  [[nodiscard]] std::vector<RoundCosts> costs(const Flows& flows) const;

 private:
  void add_route(const Flows& flows, sim::RouteId route, const std::vector<float>& link_costs,
                 RoundCosts& round) const;
  [[nodiscard]] std::vector<float> rehash(const std::vector<HashedPath>& paths) const;

  const ClusterLinks& cluster_links_;
  /// By link, its ErrorSource.
  std::vector<std::uint8_t> sources_;
  /// By link, its capacity over its line rate; 0 for a limit that no brochure states.
  std::vector<float> efficiencies_;
};

}  // namespace collsim::detail
