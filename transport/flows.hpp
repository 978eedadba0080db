// From schedules to the flow graph that the engines run.
#pragma once

#include <vector>

#include "algorithms/schedule.hpp"
#include "transport/cluster_links.hpp"

namespace collsim::detail {

/// What a flow is, for people.
struct FlowLabel {
  int communicator = 0;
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
  /// Skeleton::background, if the schedules keep only the domains of one that is not exact.
  const std::vector<sim::LinkUse>* background = nullptr;
  /// Every group will get a work of its own, and so has routes of its own.
  bool uneven = false;
};

/// The work of one communicator's channels.
struct ChannelWork {
  sim::GroupWork channel;
  /// Read only where Shape::short_last_channel is set. Only its steps are its own.
  sim::GroupWork last_channel;
  bool operator==(const ChannelWork&) const = default;
};

/// A receiver's proxy offers its buffers for a call or a batch of sends once the one before has ended. The
/// sender's block fills its first step meanwhile.
struct Offer {
  /// How much later than the block's signal for an empty step it arrives.
  Duration late;
  Bandwidth copy_rate = Bandwidth::unlimited();

  /// The delay that has the same effect.
  [[nodiscard]] Duration wait(const sim::GroupWork& work) const;
};

/// One round of some communicators that run at once.
struct Flows {
  sim::FlowGraph graph;
  /// By link of the graph, its number in ClusterLinks.
  std::vector<sim::LinkId> cluster_ids;
  /// Communicator c has the groups from first_groups[c] to first_groups[c + 1]: none if it has no such round.
  std::vector<sim::GroupId> first_groups{0};
  /// Per communicator, the group of its short last channel, if it has one.
  std::vector<sim::GroupId> short_groups;
  /// Per group, the flows that one copy of it has in the whole schedule. A skeleton has fewer.
  std::vector<double> whole_flows;
  /// Per group.
  std::vector<Offer> offers;
  /// They are those of a skeleton that is not exact.
  bool approximate = false;
  /// One per flow, if asked for.
  std::vector<FlowLabel> labels;
  /// Of all flows.
  std::vector<HashedPath> hashed;
  /// Per group of uneven flows, where its paths end in `hashed`.
  std::vector<std::size_t> hashed_ends;

  /// Gives each group its communicator's work. Only groups that follow no other have its delay, but all
  /// wait for their offers.
  [[nodiscard]] sim::GraphWork works(const std::vector<ChannelWork>& per_communicator) const;
  /// Of the whole schedules.
  [[nodiscard]] double transfers(const sim::GraphWork& works) const;
  /// Per link of the graph, the bytes that it carries.
  [[nodiscard]] std::vector<double> carried(const sim::GraphWork& works) const;
};

/// A schedule per communicator; null for one that moves nothing.
Flows build_flows(const ClusterLinks& cluster_links, const std::vector<const Schedule*>& schedules, int round,
                  FlowOptions options);

/// The steps of each flow, in bytes on the wire.
ChannelWork work_of(const Chunking& chunking, Protocol protocol);

}  // namespace collsim::detail
