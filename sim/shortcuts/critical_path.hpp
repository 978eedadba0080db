// The longest chain of steps in one group, given what a step costs at each flow. Times are microseconds.
#pragma once

#include <vector>

#include "sim/shortcuts/contention.hpp"

namespace collsim::detail::sim {

/// One value under each assumption about sharing; see FlowCost.
struct BySharing {
  float alone = 0;
  float lockstep = 0;
  float shared = 0;

  /// Between lockstep and shared, if the other flows on a link are sending for the share `duty` of the time.
  [[nodiscard]] double at(double duty) const { return lockstep + duty * (shared - lockstep); }
};

/// Per flow of an acyclic group: the time before its first step can start, and after its last step has left.
struct Reach {
  BySharing before;
  BySharing after;
  /// With cut-through, a step can start before `before` and be held back, and a slower consumer takes less
  /// than `after` from its end. These are the step's real start, and the least time from its end.
  BySharing starts;
  BySharing after_end;
};

struct PipelineTime {
  /// One step's way from the first flow to the last.
  BySharing fill;
  /// What the flows that a chain leaves out would add to that way; see Pace::stands_for.
  BySharing left_out;
  /// All steps, if links were shared only while the pipeline fills.
  BySharing total;
  /// The time per step that rate caps, gaps and credit loops allow, and the same with every link shared.
  float own_period = 0;
  float longest_period = 0;
  /// The slowest flow's time for one step.
  float longest_step = 0;
  /// What waiting for a consumer adds to each repeat, and at most.
  BySharing rendezvous;
  float longest_rendezvous = 0;
  /// A flow waits for its consumer's kernel, which stops all flows at once.
  bool stops = false;
};

/// Also fills `reach`, from the group's first flow on.
PipelineTime time_pipeline(const FlowGraph& graph, const Contention& contention, const FlowGroup& group,
                           const GroupWork& work, std::vector<Reach>& reach);

/// What the closing steps of a cycle's loops mean for its time.
struct Closings {
  /// After the last step has arrived.
  Duration last;
  /// Those between the loops, at the flow where they take longest.
  Duration between;
  /// The longest time that a flow is busy with its own steps and closings.
  Duration busy;
};

Closings time_closings(const FlowGraph& graph, const FlowGroup& group, const GroupWork& work);

struct CycleTime {
  Duration likely;
  /// The mean over all paths that only travel. Unlike the longest, it can be added up over stretches of
  /// steps.
  Duration mean_travel;
  /// An upper bound: no hop is taken to be quicker than the slowest flow's period.
  Duration at_most;
};

/// `steps` steps around a cycle. `sharing` scales what link sharing costs: 0 is none, 1 every flow at once.
CycleTime time_cycle(const FlowGraph& graph, const Contention& contention, const FlowGroup& group, Bytes step,
                     std::int64_t steps, double sharing);

}  // namespace collsim::detail::sim
