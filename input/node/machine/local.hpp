// Reads the machine that collsim runs on. A source that does not answer leaves its part empty.
#pragma once

#include "input/node/machine/machine.hpp"

namespace collsim::detail {

/// The SYSTEM that names it.
inline constexpr const char* kLocalSystem = "local";

/// `libnccl` is NCCL's library or its folder; without it, the usual places are searched. Throws Error, of
/// kind MissingHardware if there is no NVIDIA GPU.
Machine read_local_machine(const std::string& libnccl = {});

/// The GPUs and their links, from NVML. One that the bus does not show is added to the devices.
void read_nvml(Machine& machine);
/// NCCL's release, its variables and its topology file.
void read_nccl_setup(const std::string& libnccl, Machine& machine);

}  // namespace collsim::detail
