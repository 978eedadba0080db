// How long a GPU computes: FLOPs, memory traffic and kernel starts, one after the other.
#pragma once

#include <limits>

#include "core/parameter_table.hpp"
#include "sim/task_graph.hpp"
#include "spec/node.hpp"
#include "spec/training.hpp"

namespace collsim::detail {

void declare_compute_parameters(ParameterTable& table);

Bytes reserved_gpu_memory(const Parameters& parameters);

struct ComputeWork {
  /// FLOPs: of products in the model's type and in 8 bits, and in a fused attention kernel.
  double matmul = 0;
  double narrow = 0;
  double attention = 0;
  /// Of that kernel's softmax.
  double exponentials = 0;
  /// Bytes loaded and stored: by products and attention, and by operations on single elements.
  double operands = 0;
  double elementwise = 0;
  double kernels = 0;
  /// The host must read the router's counts before it starts these, so it cannot run ahead of the GPU.
  double experts = 0;

  [[nodiscard]] double flops() const { return matmul + narrow + attention; }
  ComputeWork& operator+=(const ComputeWork& other);
  ComputeWork operator+(ComputeWork other) const { return other += *this; }
  ComputeWork operator*(double factor) const;
};

struct ComputeTimes {
  Duration matmul;
  Duration attention;
  Duration memory;
  Duration kernels;
};

inline Duration sum_of(const ComputeTimes& times) {
  return times.matmul + times.attention + times.memory + times.kernels;
}

class ComputeModel {
 public:
  /// Of the slowest of a job's `gpus`. With a measured rate, only FLOPs take time.
  ComputeModel(const Parameters& parameters, const GpuPart& gpu, int gpus, const Training& training);

  [[nodiscard]] ComputeTimes times(const ComputeWork& work) const;
  /// Each thread block of a collective takes a multiprocessor from compute while it runs.
  [[nodiscard]] sim::BlockPool block_pool() const { return block_pool_; }
  /// As in ErrorTerm.
  [[nodiscard]] double spread() const { return spread_; }
  [[nodiscard]] const Notes& notes() const { return notes_; }

 private:
  /// The microseconds that one of each takes.
  ComputeWork each_;
  /// A measured rate already holds what collectives take away.
  sim::BlockPool block_pool_{std::numeric_limits<int>::max(), 1};
  double spread_ = 0;
  Notes notes_;
};

}  // namespace collsim::detail
