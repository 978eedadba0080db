// NVLink payload rates in one direction, as kernels reach them.
#pragma once

#include "core/parameter_table.hpp"
#include "spec/node.hpp"

namespace collsim::detail {

void declare_nvlink_parameters(ParameterTable& table);

/// What data sheets quote: since Volta, the signalling rate rounded down to a multiple of 25 GB/s.
Bandwidth nvlink_brochure_rate(const GpuPart& gpu, int links);
/// Bridges and meshes.
Bandwidth nvlink_direct_rate(const Parameters& parameters, const GpuPart& gpu, int links);
Bandwidth nvlink_switched_rate(const Parameters& parameters, const GpuPart& gpu, int links);
/// What a hop adds to one within a GPU, and what it adds further between two hosts.
Duration nvlink_latency(const Parameters& parameters);
Duration nvlink_rack_latency(const Parameters& parameters);
/// A thread's wait for a store to a peer, over one to its own memory.
double nvlink_store_cost(const Parameters& parameters);

}  // namespace collsim::detail
