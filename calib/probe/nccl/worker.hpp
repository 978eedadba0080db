// The process that times one run, with a thread for each rank.
#pragma once

#include <string>
#include <vector>

namespace probe {

/// The arguments are LIBRARY GPUS RANKS_PER_GPU graph|plain|brief|wire-gpu|wire-host COLLECTIVE...
/// It prints "ready", then for each collective lines of "row BYTES MICROSECONDS" and a "done". A failure,
/// such as a wrong result, prints "error CAUSE" and ends it.
[[noreturn]] void run_nccl_worker(const std::vector<std::string>& arguments);

}  // namespace probe
