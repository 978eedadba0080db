// How long one training step takes, and what it spends that on.
#pragma once

#include <optional>
#include <vector>

#include "input/workloads/workload.hpp"
#include "models/gpu/compute.hpp"
#include "predict/simulator.hpp"
#include "workloads/calls.hpp"
#include "workloads/graph.hpp"

namespace collsim::detail {

struct StepTiming {
  struct Op {
    /// Of one call on the group's slowest communicator. Absent for a group of one GPU, which sends nothing.
    std::optional<Row> slowest;
    /// How many of the group's communicators reduce in the network's switches.
    int sharp_communicators = 0;
    /// Of all calls in a step.
    Duration total;
    /// For how long the step waits for them.
    Duration exposed;
    /// The share of `total` that hides under compute, or that the workload lets hide.
    double overlap = 0;
  };
  /// One per operation.
  std::vector<Op> ops;
  Duration compute;
  /// Waiting for other stages of the pipeline; in a trace, for the host.
  Duration bubble;
  Duration exposed;
  /// The sum of the three.
  Duration step;
  /// Of `step`.
  Interval interval;
  /// What the calls add to the interval, with shares of `step`. Empty for a trace.
  std::vector<ErrorTerm> errors;
  /// What the compute model adds.
  ErrorTerm compute_error;
};

/// A model's parallel sizes, as Megatron counts them: tp, cp, dp and pp multiply to the number of GPUs, and
/// the experts cut the GPUs of a stage anew.
struct Layout {
  int tp = 1;
  int cp = 1;
  int ep = 1;
  int dp = 1;
  int pp = 1;
  int expert_tp = 1;
  /// Of the cp x dp GPUs that hold the same weights, so many share a copy if it is sharded.
  int shard = 1;
  /// Per step and replica.
  int micro_batches = 1;

  /// How many GPUs hold the same experts.
  [[nodiscard]] int expert_dp() const { return tp * cp * dp / (expert_tp * ep); }
  /// What a result calls dp: with ep taken out of it, where all five then multiply to the number of GPUs.
  [[nodiscard]] int dp_beside_ep() const { return expert_tp == tp && dp % ep == 0 ? dp / ep : dp; }
  bool operator==(const Layout&) const = default;
};

struct GpuMemory {
  Bytes weights;
  Bytes gradients;
  Bytes optimizer;
  Bytes activations;
  /// CUDA's context, NCCL's buffers and workspaces.
  Bytes reserved;

  [[nodiscard]] Bytes total() const { return weights + gradients + optimizer + activations + reserved; }
};

/// What only a model's step has.
struct ModelFigures {
  Layout layout;
  double parameters = 0;
  double tokens = 0;
  /// Of a step, per GPU, with those that are recomputed.
  double flops = 0;
  /// Of the busiest stage, before collectives slow it.
  ComputeTimes compute;
  /// Of the fullest GPU.
  GpuMemory memory;
  Bytes capacity;

  [[nodiscard]] bool fits() const { return memory.total() <= capacity; }
};

struct TraceFigures {
  int steps = 1;
  /// Their mean. A Chakra trace has no such time.
  std::optional<Duration> recorded;
  /// Of the job that was recorded, and how many of them the trace shows.
  int ranks = 0;
  int traced_ranks = 1;
  bool compute_is_estimated = false;
};

struct StepResult {
  StepCalls calls;
  StepTiming timing;
  /// Where the scenario has SHARP on.
  std::optional<StepTiming> without_sharp;
  /// With `without_sharp`: whether the time that SHARP saves or costs holds under the model's error.
  bool sharp_difference_holds = false;
  std::optional<ModelFigures> model;
  std::optional<TraceFigures> trace;
  /// When each task of `timing` runs. Both are empty for a workload that lists its operations.
  StepGraph graph;
  GraphRun run;
  Notes notes;

  /// Summed over the group's operations.
  [[nodiscard]] Duration exposed_by(std::size_t group, const StepTiming& of) const;
};

/// With the workload's data type and notes.
Scenario scenario_of_step(Scenario scenario, const Workload& workload);

/// Whether a system with SHARP is also timed without it.
enum class SharpComparison { Made, Skipped };

/// Ranks fill `job.devices` of one node after another. Throws Error unless there is one for every GPU.
StepResult simulate_step(const Scenario& scenario, const Workload& workload, const Options& options = {},
                         SharpComparison comparison = SharpComparison::Made);

}  // namespace collsim::detail
