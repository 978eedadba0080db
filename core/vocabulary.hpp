// NCCL's words, shared by every stage.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "core/algorithm_table.hpp"

namespace collsim {

using Rank = int;
inline constexpr Rank kNoRank = -1;

/// A GPU of the cluster: its node, and the N of its `gpuN`.
struct GpuRef {
  int node = 0;
  int gpu = 0;
  bool operator==(const GpuRef&) const = default;
};

enum class Collective {
  AllReduce,
  AllGather,
  ReduceScatter,
  Broadcast,
  Reduce,
  AllToAll,
  SendRecv,
  Gather,
  Scatter,
  /// A mixture of experts' tokens on their way to the experts, and back. They need Job::experts.
  Dispatch,
  Combine
};
/// Of NCCL's own, which come first.
inline constexpr std::array<std::string_view, 9> kCollectiveNames = {
    "all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce",
    "alltoall",   "sendrecv",   "gather",         "scatter"};
inline constexpr std::array<std::string_view, 2> kExpertCollectiveNames = {"dispatch", "combine"};

constexpr bool moves_tokens(Collective collective) { return collective >= Collective::Dispatch; }

enum class Protocol { LL, LL128, Simple };
inline constexpr std::array<std::string_view, 3> kProtocolNames = {"LL", "LL128", "Simple"};

constexpr std::string_view name_of(Collective value) {
  const auto index = static_cast<std::size_t>(value);
  return moves_tokens(value) ? kExpertCollectiveNames.at(index - kCollectiveNames.size())
                             : kCollectiveNames.at(index);
}
constexpr std::string_view name_of(Algorithm value) {
  return kAlgorithmNames.at(static_cast<std::size_t>(value));
}
constexpr std::string_view name_of(Protocol value) {
  return kProtocolNames.at(static_cast<std::size_t>(value));
}

/// Whether it is made of sends and receives, so that NCCL has no algorithm to choose.
constexpr bool is_point_to_point(Collective collective) { return collective >= Collective::AllToAll; }

/// Whether nccl-tests' size column is the sum of one part per rank.
constexpr bool has_part_per_rank(Collective collective) {
  using enum Collective;
  return collective != AllReduce && collective != Broadcast && collective != Reduce &&
         collective != SendRecv && !moves_tokens(collective);
}

/// Bus bandwidth over algorithm bandwidth, as nccl-tests defines it.
constexpr double bus_factor(Collective collective, int ranks) {
  const double others = static_cast<double>(ranks - 1) / ranks;
  if (collective == Collective::AllReduce) return 2 * others;
  return has_part_per_rank(collective) ? others : 1.0;
}

namespace detail {

inline constexpr std::size_t kCollectiveCount = kCollectiveNames.size() + kExpertCollectiveNames.size();

/// The buffer of a connection holds this many steps: NCCL_STEPS.
inline constexpr int kBufferSteps = 8;

}  // namespace detail

}  // namespace collsim
