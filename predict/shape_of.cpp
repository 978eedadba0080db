#include "predict/shape_of.hpp"

#include <algorithm>

#include "models/gpu/memory.hpp"
#include "models/infiniband/proxy.hpp"
#include "planner/registration.hpp"
#include "planner/releases/release.hpp"
#include "planner/shared_gpu.hpp"

namespace collsim::detail {
namespace {

/// A slice of a Simple ring is at least this share of a full chunk.
constexpr int kLeastSlicesPerChunk = 64;
constexpr Bytes kLeastNvlsPart = kKiB * 16;
/// Below this, equal shares are as good, and let the last channel fold into the others.
constexpr double kLeastExcess = 1.005;

}  // namespace

Shape shape_of(const Job& job, const Scenario& system, const Parameters& parameters, const Plan& plan,
               Operation operation, const Choice& choice) {
  const GpuPart& gpu = system.node.gpu;
  const bool sums = reduces(operation.collective);
  Shape shape{.collective = operation.collective,
              .algorithm = choice.algorithm,
              .protocol = choice.protocol,
              .channels = std::max(1, choice.channels),
              .root = job.root % plan.size(),
              .threads = choice.threads,
              .element_bytes = sums ? static_cast<int>(job.dtype.size.count()) : 1,
              .other_operator = sums && job.reduction != "sum",
              .ranks_per_gpu = job.ranks_per_gpu};
  const Bytes span = has_part_per_rank(shape.collective) ? operation.size / plan.size() : operation.size;
  shape.short_last_channel = shape.channels > 1 && choice.channel_share.as_double() * shape.channels >
                                                       span.as_double() * kLeastExcess;
  shape.cache_misses = cache_misses(parameters, gpu, shape, operation.size, plan.size());
  // Sends that do not all fit would wait for each other for ever, which the planner warns of.
  const int room = std::max(1, most_resident_blocks(gpu) / job.ranks_per_gpu);
  if (job.ranks_per_gpu > 1 && shape.channels > room && !is_point_to_point(shape.collective))
    shape.resident_blocks = room;
  const Bytes per_channel = shape.short_last_channel ? choice.channel_share : span / shape.channels;
  const bool in_parts = shape.algorithm == Algorithm::Ring && shape.collective == Collective::AllReduce;
  const Bytes per_hop = in_parts ? per_channel / plan.size() : per_channel;
  shape.fetched_messages = is_fetched(system.fabric.kind, per_hop * (shape.protocol == Protocol::LL ? 2 : 1));
  if (job.cores_per_process > 0)
    shape.proxies_per_core = static_cast<int>(
        divide_up(std::int64_t{job.gpus_per_thread} * job.threads_per_process, job.cores_per_process));
  if (shape.protocol != Protocol::Simple) return shape;

  if (traits_of(shape.algorithm).nvswitch && traits_of(shape.algorithm).serves != Serves::Windows &&
      shape.collective == Collective::AllReduce) {
    const std::int64_t parts = divide_up((span / shape.channels).count(), kLeastNvlsPart.count());
    if (parts < std::ssize(plan.domains.front().ranks))
      shape.busy_heads = std::max(1, static_cast<int>(parts));
  }
  shape.whole_chunks = shape.algorithm == Algorithm::Ring && per_hop <= choice.chunk / kLeastSlicesPerChunk;
  const DirectBuffers registered = direct_buffers(plan, shape.collective, shape.algorithm, shape.protocol);
  if (runtime_rules(plan.nccl).skips_buffers_in_process && shape.collective != Collective::Broadcast)
    shape.direct_ranks = job.gpus_per_thread * job.threads_per_process;
  if (registered.peers) shape.direct_ranks = plan.size();
  shape.direct_network = registered.network;
  shape.direct_nvls = registered.nvls;
  shape.peers_read = gpu.reads_from_peers();
  return shape;
}

}  // namespace collsim::detail
