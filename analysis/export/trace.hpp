#pragma once

#include "predict/simulator.hpp"

namespace collsim::detail {

/// A replay builds every connection before it starts, however few transfers the trace keeps.
inline constexpr int kMostTracedGpus = 4096;

/// Throws Error unless there is just one.
Bytes traced_size(const std::vector<Bytes>& sizes);

/// One iteration of the job, up to its first `most_transfers` transfers. Throws Error unless the job has a
/// single size and at most kMostTracedGpus GPUs.
Timeline trace(const Scenario& scenario, std::size_t most_transfers, const Options& options = {});

}  // namespace collsim::detail
