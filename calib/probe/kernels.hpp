// Each function queues one kernel on a stream of the current device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda.hpp"

namespace probe {

/// As in NCCL's Simple protocol.
inline constexpr int kBlockThreads = 512;

/// Where a kernel leaves its findings: in pinned memory, zeroed by the caller.
struct Outcome {
  std::uint64_t nanoseconds;
  int wrong_data;
  int timed_out;
};

/// Writes the test pattern: whole numbers that add up exactly.
void fill_pattern(float* data, std::size_t bytes, cudaStream_t stream);
/// Sets `wrong_data` unless `data` holds `multiple` times the pattern.
void check_pattern(const float* data, std::size_t bytes, int multiple, Outcome* outcome, cudaStream_t stream);

/// `bytes` is a multiple of 64 KiB.
void copy_with_blocks(float* to, const float* from, std::size_t bytes, int blocks, cudaStream_t stream);
void reduce_with_blocks(float* to, const float* left, const float* right, std::size_t bytes, int blocks,
                        cudaStream_t stream);
void launch_empty(cudaStream_t stream);

enum class Protocol { LL, LL128, Simple };
inline constexpr std::size_t kMailboxBytes = 4096;

/// One side of a ping-pong. Both mailboxes start zeroed.
struct HopSide {
  void* inbox;
  void* outbox;
  bool serves;
  unsigned round_trips;
  Outcome* outcome;
};
void play_hops(Protocol protocol, const HopSide& side, cudaStream_t stream);

}  // namespace probe
