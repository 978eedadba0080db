#include "analysis/simulate/job_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/sizes.hpp"
#include "core/error.hpp"
#include "core/quantities.hpp"

namespace collsim::detail {

void require_root(const Job& job, int ranks) {
  if (job.root >= ranks) {
    throw Error(
        fmt::format("the root is rank {}, but a communicator has only ranks 0 to {}", job.root, ranks - 1));
  }
}

void warn_of_sizes_above_memory(const Scenario& scenario, const std::vector<Bytes>& sizes, Notes& notes) {
  const Bytes limit = memory_limit(scenario);
  if (std::ranges::none_of(sizes, [limit](Bytes size) { return size > limit; })) return;
  notes.warn("size-above-memory",
             fmt::format("sizes above {} would not fit into GPU memory in nccl-tests", format_size(limit)));
}

}  // namespace collsim::detail
