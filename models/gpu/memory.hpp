// A GPU's memory and its L2 cache, which all thread blocks share.
#pragma once

#include "algorithms/schedule.hpp"
#include "core/parameter_table.hpp"
#include "models/link_info.hpp"

namespace collsim::detail {

void declare_gpu_memory_parameters(ParameterTable& table);

/// A plain copy by the whole GPU.
Bandwidth memory_copy_rate(const Parameters& parameters, const GpuPart& gpu);
/// Loads and stores together.
Bandwidth memory_rate(const Parameters& parameters, const GpuPart& gpu);
LinkInfo memory_link(const Parameters& parameters, const NodeGraph& graph, VertexId gpu);

inline constexpr int kAllMisses = 8;
/// Shape::cache_misses, for an operation that is repeated on the same buffers.
int cache_misses(const Parameters& parameters, const GpuPart& gpu, const Shape& shape, Bytes size, int ranks);
/// The share of a GPU's LL buffers that the cache cannot keep, even if it prefers them to the user's data.
double ll_buffers_missing(const Parameters& parameters, const GpuPart& gpu, int blocks);

}  // namespace collsim::detail
