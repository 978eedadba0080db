// What a job puts on the links that it may share with others.
#pragma once

#include <vector>

#include "predict/planned_system.hpp"

namespace collsim::detail {

/// A plain flow, or all the transfers of one communicator's operation as one flow. That has the rate of one
/// of its connections, and as weight on a link the number of those that cross it. Links are numbered as in
/// ClusterLinks.
struct JobFlow {
  std::vector<sim::LinkUse> links;
  std::vector<sim::Feed> feeds;
  Bytes bytes;
  /// The most bytes that a connection has under way.
  Bytes window;
  /// What its thread blocks and proxies allow.
  Bandwidth cap = Bandwidth::unlimited();
  /// Its rate over a whole operation, which also has phases in which it sends nothing.
  Bandwidth mean_rate = Bandwidth::unlimited();
  Duration latency;
};

/// One per communicator. `rows` are their times alone.
std::vector<JobFlow> job_flows(const PlannedSystem& system, const Launch& launch,
                               const std::vector<Row>& rows);

/// An RDMA write between two ports. It crosses their NICs' own PCIe links, and nothing else inside the nodes.
JobFlow plain_flow(const ClusterLinks& cluster_links, PortRef from, PortRef to, Bytes size,
                   std::uint64_t queue_pair);

}  // namespace collsim::detail
