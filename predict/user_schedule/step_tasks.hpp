// A user's schedule as tasks for the scheduler. The steps of NCCL's own streams are all alike, so a group's
// tracker paces them. These differ, so each slice is a task and the same pace becomes precedences.
#pragma once

#include <vector>

#include "algorithms/user_schedule/pieces.hpp"
#include "sim/task_graph.hpp"
#include "transport/flows.hpp"

namespace collsim::detail {

/// What the models make of a schedule's steps.
struct StepFlows {
  /// `depths` is as in send_rivals.
  StepFlows(const ClusterLinks& cluster_links, const Plan& plan, const Shape& shape,
            const UserSchedule& schedule, const std::vector<int>& depths);

  Flows flows;
  /// By step, the flow of its block, or kNone. That of its wire, if it has one, comes next.
  std::vector<sim::GroupId> of_step;

  [[nodiscard]] bool has_wire(sim::FlowId flow) const {
    return flow + 1 < flows.labels.size() && flows.labels[flow + 1].wire;
  }
};

/// They run on FlowGraph::with_flows_apart. The last task ends when the kernels do.
struct StepTasks {
  /// What a block or a wire passes on in one go.
  struct Slice {
    int step = 0;
    sim::FlowId flow = 0;
    /// Takes no time, and lets others wait for the slice's start.
    sim::TaskId start = 0;
    sim::TaskId transfer = 0;
    /// The transfer, or a task after it that also waits for the last bytes to come in.
    sim::TaskId end = 0;
  };

  sim::TaskGraph graph;
  std::vector<Slice> slices;
};

struct KernelDelays {
  /// From the end of the call before until the blocks begin.
  Duration start;
  /// For a block to see that another has ended a step.
  Duration signal;
};

StepTasks step_tasks(const UserSchedule& schedule, const StepFlows& flows, const Pieces& pieces, Bytes chunk,
                     KernelDelays delays);

/// What their bytes take on the busiest link.
Duration busiest_link_time(const UserSchedule& schedule, const StepFlows& flows, Bytes chunk);

/// How many slices they have.
std::int64_t count_slices(const UserSchedule& schedule, const StepFlows& flows, const Pieces& pieces,
                          Bytes chunk);

}  // namespace collsim::detail
