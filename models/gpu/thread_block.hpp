// How fast a thread block runs its steps, and how long its signals take.
#pragma once

#include "algorithms/schedule.hpp"
#include "models/gpu/copy_cost.hpp"

namespace collsim::detail {

void declare_thread_block_parameters(ParameterTable& table);

/// From a step's last store until a block of the same GPU has seen its flag and begun. Links add their own.
Duration hop_latency(const Parameters& parameters, const GpuPart& gpu, Protocol protocol);

/// sim::GroupWork::closing_together for a ring. Its blocks begin in step, but differ a little in speed.
double closing_together(const Parameters& parameters, const Chunking& chunking);

/// Who waits for the signal that a step is done. A proxy sends only whole steps.
enum class Reader { None, Block, Proxy };

class ThreadBlockModel {
 public:
  /// One of a rank's `blocks` that run at once.
  ThreadBlockModel(const Parameters& parameters, const GpuPart& gpu, const Shape& shape, int blocks);

  /// What a stream costs apart from its links. `slowdown` is the GPU's. `network_ends` counts one if
  /// the stream takes its data from a NIC, and one if it hands it to a NIC.
  [[nodiscard]] sim::Pace pace(const Stream& stream, const Segment& way, double slowdown, Reader reader,
                               int network_ends = 0) const;
  /// The bytes that a rank's memory moves for each byte of the stream's flow.
  [[nodiscard]] double memory_weight(const Stream& stream) const;

 private:
  /// The flow's rate, if a MiB of its payload takes this long.
  [[nodiscard]] Bandwidth rate(Duration per_mib) const;
  /// What a signal waits behind the other blocks' stores, if they leave the GPU.
  [[nodiscard]] Duration fence(const Segment& way) const;
  [[nodiscard]] Duration signal_latency(Reader reader) const;

  const Parameters& parameters_;
  const GpuPart& gpu_;
  Protocol protocol_;
  int blocks_;
  bool sends_;
  CopyCost cost_;
  /// What a block waits behind all the GPU's blocks, for each MiB that it loads or stores.
  Duration queueing_;
  Duration hop_latency_;
  Duration flag_latency_;
  Duration gap_;
};

}  // namespace collsim::detail
