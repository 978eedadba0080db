#include "analysis/export/trace.hpp"

#include <fmt/format.h>

#include "analysis/sizes.hpp"
#include "core/error.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {

Bytes traced_size(const std::vector<Bytes>& sizes) {
  if (sizes.size() != 1) {
    throw Error(fmt::format("a trace shows one size, and the job has {}; give one, such as --size 64M",
                            sizes.size()));
  }
  return sizes.front();
}

Timeline trace(const Scenario& scenario, std::size_t most_transfers, const Options& options) {
  refuse_tokens(scenario.job.collective, "it has no trace of NCCL's transfers; `explain` shows its links");
  if (const auto gpus = std::int64_t{scenario.nodes} * scenario.job.ranks_per_node();
      gpus > kMostTracedGpus) {
    throw Error(
        fmt::format("a trace can hold at most {} GPUs, not {}; give fewer --nodes", kMostTracedGpus, gpus));
  }
  const Simulator simulator(scenario, options);
  const std::vector<Bytes> sizes = sweep_sizes(scenario, simulator.plans().front().size()).sizes;
  return simulator.timeline({scenario.job.collective, traced_size(sizes)}, most_transfers);
}

}  // namespace collsim::detail
