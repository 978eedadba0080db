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

/// Four amounts that each have a rate of their own: as FLOPs, bytes and a count, or as their times.
template <typename Amount>
struct ComputeParts {
  Amount matmul{};
  /// In a fused attention kernel.
  Amount attention{};
  /// Loads and stores.
  Amount memory{};
  Amount kernels{};

  ComputeParts operator+(const ComputeParts& other) const {
    return {matmul + other.matmul, attention + other.attention, memory + other.memory,
            kernels + other.kernels};
  }
  ComputeParts& operator+=(const ComputeParts& other) { return *this = *this + other; }
  ComputeParts operator*(double factor) const {
    return {matmul * factor, attention * factor, memory * factor, kernels * factor};
  }
};
using ComputeWork = ComputeParts<double>;
using ComputeTimes = ComputeParts<Duration>;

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
  /// Of one FLOP, byte or kernel.
  ComputeTimes each_;
  /// A measured rate already holds what collectives take away.
  sim::BlockPool block_pool_{std::numeric_limits<int>::max(), 1};
  double spread_ = 0;
  Notes notes_;
};

}  // namespace collsim::detail
