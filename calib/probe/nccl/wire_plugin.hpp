// The wire as NCCL's network plugin, which NCCL finds among this program's own symbols.
#pragma once

namespace probe {

/// Call it before NCCL starts. With `gdr` the buffers lie in the GPU, and no payload moves.
void plug_in_wire(bool gdr);

/// NCCL falls back to host memory, unasked, on a GPU without GPUDirect RDMA.
bool wire_has_gpu_buffers();

}  // namespace probe
