#include "workloads/model/memory.hpp"

#include <algorithm>

#include "core/quantities.hpp"

namespace collsim::detail {
namespace {

Bytes whole_bytes(double bytes) {
  return Bytes(static_cast<std::int64_t>(std::min(bytes, kLargestSize.as_double())));
}

double peak_activations(const Pipeline& pipeline, int stage) {
  double kept = 0;
  double peak = 0;
  for (const Pipeline::Pass& pass : pipeline.passes_of(stage)) {
    double of_chunk = 0;
    double passing = 0;
    for (const Pipeline::Part& part : pipeline.chunks()[pass.chunk]) {
      of_chunk += part.block->kept_bytes;
      passing = std::max(passing, part.block->passing_bytes);
    }
    if (pass.backward) peak = std::max(peak, kept + passing);
    kept += pass.backward ? -of_chunk : of_chunk;
  }
  return peak;
}

GpuMemory memory_of_stage(const Pipeline& pipeline, int stage) {
  const Training& training = pipeline.training();
  double held = 0;
  double largest = 0;
  for (const Pipeline::Part& part : pipeline.parts_of(stage)) {
    held += part.block->parameters();
    largest = std::max(largest, part.block->parameters());
  }
  const double updated = updated_parameters(pipeline, stage);
  // Beside its shards, FSDP holds the layer that runs and the one that is fetched.
  const bool frees = gathers_for_each_pass(training, pipeline.layout());
  // PyTorch's only shard is the 32-bit copy, which counts as the optimizer's.
  const bool has_own_shard = training.stack == Stack::Megatron || training.element == Bytes(4);
  const double weights = frees ? std::min(held, (has_own_shard ? updated : 0) + 2 * largest) : held;
  const double gradients = frees ? std::min(held, updated + largest) : held;
  return {.weights = whole_bytes(weights * training.element.as_double()),
          .gradients = whole_bytes(gradients * training.gradient_element.as_double()),
          .optimizer = whole_bytes(updated * optimizer_state_bytes(training)),
          .activations = whole_bytes(peak_activations(pipeline, stage))};
}

}  // namespace

double updated_parameters(const Pipeline& pipeline, int stage) {
  const auto shards = [&](ModelGroup group) {
    return pipeline.training().sharding == Sharding::None ? 1 : size_of(group, pipeline.layout());
  };
  double sum = 0;
  for (const Pipeline::Part& part : pipeline.parts_of(stage)) {
    sum += part.block->dense_parameters / shards(ModelGroup::Dp) +
           part.block->expert_parameters / shards(ModelGroup::ExpertDp);
  }
  return sum;
}

GpuMemory fullest_gpu(const Pipeline& pipeline, const Parameters& parameters) {
  GpuMemory fullest;
  for (int stage = 0; stage < pipeline.layout().pp; ++stage)
    fullest = std::ranges::max(fullest, memory_of_stage(pipeline, stage), {}, &GpuMemory::total);
  fullest.reserved = reserved_gpu_memory(parameters);
  return fullest;
}

}  // namespace collsim::detail
