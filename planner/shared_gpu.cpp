#include "planner/shared_gpu.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "spec/parts.hpp"

namespace collsim::detail {

int most_resident_blocks(const GpuPart& gpu) {
  // From Hopper on, blocks start in clusters of four, and a cluster cannot span two groups of
  // multiprocessors.
  constexpr int kLostToClusters = 12;
  return datasheet_for(gpu).multiprocessors - (gpu.sm >= 90 ? kLostToClusters : 0);
}

void note_shared_gpus(const Job& job, const Plan& plan, const GpuPart& gpu, Notes& notes) {
  if (job.ranks_per_gpu == 1) return;
  const int blocks = is_point_to_point(job.collective)
                         ? std::min(plan.p2p_channels, plan.p2p_channels_per_peer * plan.size())
                         : plan.coll_channels;
  // A multiprocessor runs one of NCCL's blocks at a time.
  if (const int most = datasheet_for(gpu).multiprocessors; blocks * job.ranks_per_gpu > most) {
    notes.warn(
        "blocks-exceed-gpu",
        fmt::format("{} ranks with {} channels each need more than the {} multiprocessors of their GPU, "
                    "so real NCCL can hang at large sizes; set NCCL_MAX_NCHANNELS={} or less",
                    job.ranks_per_gpu, blocks, most,
                    std::bit_floor(std::max(1U, static_cast<unsigned>(most / job.ranks_per_gpu)))));
  } else if (blocks * job.ranks_per_gpu > most_resident_blocks(gpu)) {
    notes.warn(
        "blocks-crowd-gpu",
        fmt::format("{} ranks with {} channels each need more than the {} thread blocks that their GPU runs "
                    "at once, so some channels wait for others; NCCL_MAX_NCHANNELS={} avoids that",
                    job.ranks_per_gpu, blocks, most_resident_blocks(gpu),
                    most_resident_blocks(gpu) / job.ranks_per_gpu));
  }
  if (job.gpus_per_thread * job.threads_per_process % job.ranks_per_gpu != 0) {
    notes.assume("processes-share-gpu",
                 "processes that share a GPU run at the same time, as under MPS; without it they take turns");
  }
}

}  // namespace collsim::detail
