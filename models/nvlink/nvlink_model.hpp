// NVLink payload rates in one direction, as kernels reach them.
#pragma once

#include "core/parameters.hpp"
#include "input/node_spec.hpp"

namespace collsim {

/// Bridges and meshes.
Bandwidth nvlink_direct_rate(const Parameters& parameters, const GpuPart& gpu, int links);
Bandwidth nvlink_switched_rate(const Parameters& parameters, const GpuPart& gpu, int links);
/// Loads that the switch reduces and stores that it multicasts, whose requests take room in the other
/// direction.
Bandwidth nvlink_multimem_rate(const Parameters& parameters, const GpuPart& gpu, int links);

}  // namespace collsim
