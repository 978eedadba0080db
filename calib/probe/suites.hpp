// The measurements. Each adds its series to `samples`.
#pragma once

#include "rig.hpp"

namespace probe {

/// Copy engines and kernels between a GPU and pinned host memory.
void measure_host_link(const Rig& rig, int gpu, Samples& samples);
/// Only the copy engines, at the largest size.
void measure_host_copies(const Rig& rig, int gpu, Samples& samples);
/// NCCL's shared-memory transport: blocks that store to and load from FIFOs in pinned host memory.
void measure_host_fifos(const Rig& rig, int gpu, Samples& samples);
/// Copy and reduce rates by the number of blocks, the cost of a launch, and hops that leave no GPU.
void measure_gpu(const Rig& rig, int gpu, Samples& samples);
/// Copies, loads, stores and hops from `gpu` to `peer`, which may be the same GPU.
void measure_pair(const Rig& rig, int gpu, int peer, Samples& samples);
/// Several transfers at once, which slow each other down where they share an uplink.
void measure_sharing(const Rig& rig, Samples& samples);

}  // namespace probe
