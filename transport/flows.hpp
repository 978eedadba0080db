// From schedules to the flow graph that the engines run.
#pragma once

#include <vector>

#include "algorithms/schedule.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// What a flow is, for people.
struct FlowLabel {
  int job = 0;
  int channel = 0;
  Medium medium = Medium::Connections;
  /// The NIC's part of a stream, not the thread block's.
  bool wire = false;
  /// The slowest of its sources, the first of its destinations, and how many there are.
  Rank from = 0;
  Rank to = 0;
  int sources = 1;
  int destinations = 1;
};

struct FlowOptions {
  /// Equal channels become copies of one.
  bool fold = true;
  bool label = false;
  /// Skeleton::fabric_loads, if the one job keeps only its skeleton's domains.
  const std::vector<sim::LinkUse>* skeleton_loads = nullptr;
};

/// The work of one job's channels.
struct JobWork {
  sim::GroupWork channel;
  /// Read only where Shape::short_last_channel is set. Only its steps are its own.
  sim::GroupWork last_channel;
  bool operator==(const JobWork&) const = default;
};

/// One round of some jobs that run at once.
struct Flows {
  sim::FlowGraph graph;
  /// Job j has the groups from first_groups[j] to first_groups[j + 1]: none if it has no such round.
  std::vector<int> first_groups;
  /// Per job, the group of its short last channel, or -1.
  std::vector<int> short_groups;
  /// Per group, the one that must end before it begins, or -1.
  std::vector<int> follows;
  /// Per group, how many flows of the whole schedule each of its own stands for. Above 1 in a skeleton.
  std::vector<double> scales;
  /// Only in a skeleton: by link of the graph, its number in ClusterLinks.
  std::vector<sim::LinkId> cluster_links;
  /// One per flow, if asked for.
  std::vector<FlowLabel> labels;
  /// Of all flows.
  std::vector<HashedPath> hashed;

  /// `per_job` for each group of that job. Only groups that follow no other have its delay.
  [[nodiscard]] sim::GraphWork works(const std::vector<JobWork>& per_job) const;
};

/// A null schedule is a job that moves nothing.
Flows build_flows(const ClusterLinks& cluster_links, const std::vector<const Schedule*>& jobs, int round,
                  FlowOptions options);

/// The steps of each flow, in bytes on the wire.
JobWork work_of(const Chunking& chunking, Protocol protocol);

}  // namespace collsim::detail
