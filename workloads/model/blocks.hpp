// What one GPU computes, sends and keeps for one micro-batch in each kind of layer.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "workloads/model/layout.hpp"

namespace collsim::detail {

struct BlockCall {
  std::string_view name;
  ModelGroup group = ModelGroup::Tp;
  Collective collective = Collective::AllReduce;
  /// A double, since a size that is far too large must be refused and not overflow.
  double bytes = 0;
  int repeats = 1;
};

/// Calls that run beside some of a pass's work.
struct Overlap {
  ComputeWork work;
  std::vector<BlockCall> calls;
};

struct BlockPass {
  /// Under context parallelism, keys and values go round a ring beside attention.
  Overlap ring;
  /// Calls of tensor parallelism, beside the products that they feed or drain.
  Overlap tensor;
  /// The rest.
  ComputeWork work;
  /// Compute waits for each.
  std::vector<BlockCall> calls;
  /// Those of another micro-batch, which have the whole pass to end.
  std::vector<BlockCall> throughout;
};

/// The embedding, a layer or the head.
struct Block {
  std::string_view name;
  /// On one GPU, before any sharding.
  double dense_parameters = 0;
  double expert_parameters = 0;
  BlockPass forward;
  /// With what it recomputes.
  BlockPass backward;
  /// Activations: from the forward pass until the backward pass, and those that only the latter has.
  double kept_bytes = 0;
  double passing_bytes = 0;

  [[nodiscard]] double parameters() const { return dense_parameters + expert_parameters; }
};

struct ModelBlocks {
  Block embedding;
  std::vector<Block> layers;
  Block head;
  /// From one pipeline stage to the next.
  BlockCall hand_over;
};

ModelBlocks model_blocks(const Training& training, const Layout& layout);

/// Adam's update.
ComputeWork optimizer_work(const Training& training, double parameters);
/// Per parameter: two moments, and a 32-bit copy of a narrower weight.
double optimizer_state_bytes(const Training& training);

/// Whether FSDP frees a layer's weights after each pass. In a pipeline it keeps them for the whole step.
inline bool gathers_for_each_pass(const Training& training, const Layout& layout) {
  return training.sharding == Sharding::Fsdp && layout.pp == 1;
}

/// The experts' calls of one micro-batch run beside the compute of another.
inline bool overlaps_experts(const Training& training, const Layout& layout) {
  return training.overlap_experts && layout.micro_batches > 1;
}

}  // namespace collsim::detail
