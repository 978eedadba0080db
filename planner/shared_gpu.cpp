#include "planner/shared_gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>

namespace collsim::detail {
namespace {

/// On the largest GPU of a compute capability. Each runs one of NCCL's blocks at a time.
int most_multiprocessors(int sm) {
  constexpr auto kBySm = std::to_array<std::pair<int, int>>(
      {{70, 80}, {75, 72}, {80, 108}, {86, 84}, {89, 142}, {90, 132}, {100, 152}, {103, 160}, {120, 188}});
  return std::ranges::lower_bound(kBySm.begin(), kBySm.end() - 1, sm, {}, &std::pair<int, int>::first)
      ->second;
}

}  // namespace

int most_uncrowded_blocks(int sm) {
  // From Hopper on, blocks start in clusters of four, and a cluster cannot span two groups of
  // multiprocessors.
  constexpr int kLostToClusters = 12;
  return most_multiprocessors(sm) - (sm >= 90 ? kLostToClusters : 0);
}

void note_shared_gpus(const Job& job, const Plan& plan, int sm, Notes& notes) {
  if (job.ranks_per_gpu == 1) return;
  const int blocks = is_point_to_point(job.collective)
                         ? std::min(plan.p2p_channels, plan.p2p_channels_per_peer * plan.size())
                         : plan.coll_channels;
  if (const int most = most_multiprocessors(sm); blocks * job.ranks_per_gpu > most) {
    notes.warn(
        "blocks-exceed-gpu",
        fmt::format("{} ranks with {} channels each need more than the {} multiprocessors of their GPU, "
                    "so real NCCL can hang at large sizes; set NCCL_MAX_NCHANNELS={} or less",
                    job.ranks_per_gpu, blocks, most,
                    std::bit_floor(std::max(1U, static_cast<unsigned>(most / job.ranks_per_gpu)))));
  } else if (blocks * job.ranks_per_gpu > most_uncrowded_blocks(sm)) {
    notes.warn(
        "blocks-crowd-gpu",
        fmt::format(
            "{} ranks with {} channels each nearly fill their GPU; calls on all channels were measured "
            "up to 2.5 times as slow as predicted",
            job.ranks_per_gpu, blocks));
  }
  if (job.gpus_per_thread * job.threads_per_process % job.ranks_per_gpu != 0) {
    notes.assume("processes-share-gpu",
                 "processes that share a GPU run at the same time, as under MPS; without it they take turns");
  }
}

}  // namespace collsim::detail
