// How each collective is called, and what it must leave behind.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels.hpp"
#include "library.hpp"

namespace probe {

/// One rank of a communicator. Its input holds the pattern, `number + 1` times.
struct NcclRank {
  int number = 0;
  int ranks = 0;
  int gpu = 0;
  const Nccl* nccl = nullptr;
  void* communicator = nullptr;
  Stream stream;
  DeviceMemory input;
  DeviceMemory output;
  PinnedMemory outcome;
};

/// One collective of one size, on one rank.
struct NcclCall {
  /// As nccl-tests counts and rounds them.
  std::size_t bytes = 0;
  std::function<void()> queue;
  /// The output is a row of parts of this size, with these contents.
  std::size_t part_bytes = 0;
  std::vector<Pattern> parts;
};

/// Throws for an unknown collective.
NcclCall prepare_call(const NcclRank& rank, const std::string& collective, std::size_t bytes);

}  // namespace probe
