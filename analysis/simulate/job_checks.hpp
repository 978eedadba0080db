// What `simulate` asks of a job, whichever algorithm runs it.
#pragma once

#include <vector>

#include "spec/scenario.hpp"

namespace collsim::detail {

/// Throws Error unless a communicator of `ranks` has the job's root.
void require_root(const Job& job, int ranks);

/// Whether the buffers of a dispatch or a combine leave the GPU room for a model.
bool token_buffers_fit(const Experts& experts, Bytes size, const GpuPart& gpu);
/// For so few tokens, the throughput mode's time lacks too much to be compared with the other mode's.
bool is_decoding_batch(const Experts& experts, Bytes size);
/// Of these two, and of a data type that is not read.
void warn_of_token_job(const Job& job, const GpuPart& gpu, const std::vector<Bytes>& sizes, Notes& notes);

/// A listed size is simulated as it stands, even where nccl-tests would refuse it.
void warn_of_sizes_above_memory(const Scenario& scenario, const std::vector<Bytes>& sizes, Notes& notes);

}  // namespace collsim::detail
