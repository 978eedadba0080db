// What `simulate` asks of a job, whichever algorithm runs it.
#pragma once

#include <vector>

#include "spec/scenario.hpp"

namespace collsim::detail {

/// Throws Error unless a communicator of `ranks` has the job's root.
void require_root(const Job& job, int ranks);

/// A listed size is simulated as it stands, even where nccl-tests would refuse it.
/// Whether the buffers of a dispatch or a combine leave the GPU room for a model.
bool token_buffers_fit(const Experts& experts, Bytes size, const GpuPart& gpu);
/// Of buffers that do not, and of a data type that is not read.
void warn_of_token_job(const Scenario& scenario, Bytes size, Notes& notes);

void warn_of_sizes_above_memory(const Scenario& scenario, const std::vector<Bytes>& sizes, Notes& notes);

}  // namespace collsim::detail
