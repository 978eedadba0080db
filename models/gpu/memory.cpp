#include "models/gpu/memory.hpp"

#include <algorithm>
#include <cmath>

#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr GpuHandle<Bandwidth> kMemoryCopyRate{
    .name = "gpu.{}.memory_copy_rate",
    .meaning = "A copy by the whole of the family's first GPU; the others follow by their memory's rate",
    .spread = 0.3,
    .source = "datasheet memory bandwidth, halved"};
constexpr GpuHandle<Bytes> kCacheSize{
    .name = "gpu.{}.cache_size", .meaning = "The L2 cache", .source = "datasheets"};
constexpr Handle<double> kCacheKept{
    .name = "block.cache_kept",
    .meaning = "The share of the L2 cache that buffers can fill before loads begin to miss",
    .priors = {0.4},
    .source = "NCCL with several ranks on one H100",
    .maximum = 0.99};

/// Of one connection.
constexpr Bytes kLlBuffer = kKiB * 512;

/// The share of loads that miss the cache, if the kernels go through so much again and again.
double missing(const Parameters& parameters, const GpuPart& gpu, Bytes used) {
  const double filled = used.as_double() / kCacheSize.in(parameters, gpu.family).as_double();
  const double kept = kCacheKept.in(parameters);
  return std::clamp((filled - kept) / (1 - kept), 0.0, 1.0);
}

}  // namespace

void declare_gpu_memory_parameters(ParameterTable& table) {
  table.add(kMemoryCopyRate, kCacheSize, kCacheKept);
}

Bandwidth memory_copy_rate(const Parameters& parameters, const GpuPart& gpu) {
  return kMemoryCopyRate.in(parameters, gpu.family) * relative_memory_rate(gpu);
}

Bandwidth memory_rate(const Parameters& parameters, const GpuPart& gpu) {
  return memory_copy_rate(parameters, gpu) * 2;
}

LinkInfo memory_link(const Parameters& parameters, const NodeGraph& graph, VertexId gpu) {
  const std::string& name = graph.vertex(gpu).name;
  const Bandwidth rate = memory_rate(parameters, graph.spec().gpu);
  return {.kind = ResourceKind::Gpu,
          .where = "memory of " + name,
          .node = 0,
          .from = gpu,
          .to = gpu,
          .capacity = rate,
          .nominal = rate,
          .role = LinkRole::GpuMemory,
          .device = name};
}

int cache_misses(const Parameters& parameters, const GpuPart& gpu, const Shape& shape, Bytes size,
                 int ranks) {
  // The other protocols have enough loads under way to hide a miss.
  if (shape.protocol != Protocol::LL) return 0;
  const bool two_buffers = shape.collective == Collective::AllReduce || is_point_to_point(shape.collective);
  const Bytes per_rank = size + (two_buffers ? size : size / ranks) + kLlBuffer * shape.channels;
  return static_cast<int>(std::lround(kAllMisses * missing(parameters, gpu, per_rank * shape.ranks_per_gpu)));
}

double ll_buffers_missing(const Parameters& parameters, const GpuPart& gpu, int blocks) {
  return missing(parameters, gpu, kLlBuffer * blocks);
}

}  // namespace collsim::detail
