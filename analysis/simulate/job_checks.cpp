#include "analysis/simulate/job_checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/sizes.hpp"
#include "core/error.hpp"
#include "core/quantities.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {

void require_root(const Job& job, int ranks) {
  if (job.root >= ranks) {
    throw Error(
        fmt::format("the root is rank {}, but a communicator has only ranks 0 to {}", job.root, ranks - 1));
  }
}

/// The low-latency mode has two send and two receive buffers, each with room for all tokens at every expert.
bool token_buffers_fit(const Experts& experts, Bytes size, const GpuPart& gpu) {
  const double copies = experts.mode == Experts::Mode::LowLatency ? 4.0 * experts.count : experts.top_k;
  return size.as_double() * copies <= gpu.memory.as_double() / 4;
}

bool is_decoding_batch(const Experts& experts, Bytes size) {
  // DeepEP advises the low-latency mode up to here.
  constexpr int kMostDecodedTokens = 256;
  return size <= size_of_tokens(experts, kMostDecodedTokens);
}

void warn_of_token_job(const Job& job, const GpuPart& gpu, const std::vector<Bytes>& sizes, Notes& notes) {
  if (!moves_tokens(job.collective) || sizes.empty()) return;
  const Experts& experts = experts_of(job);
  if (experts.mode == Experts::Mode::Throughput && is_decoding_batch(experts, std::ranges::min(sizes))) {
    notes.withdraw("experts-counts");
    notes.warn("experts-few-tokens",
               "the throughput mode's exchange of counts and the CPU's wait for it are left out; for few "
               "tokens they can outlast the rest, so do not choose a mode by this time");
  }
  if (const Bytes size = std::ranges::max(sizes); !token_buffers_fit(experts, size, gpu)) {
    notes.warn(
        "size-above-memory",
        fmt::format("for {:.0f} tokens, the buffers of the {} mode take over a quarter of the GPU's memory",
                    tokens_of_size(experts, size), mode_name(experts)));
  }
  if (job.dtype.name != DataType().name)
    notes.warn("dtype-ignored",
               "dispatch and combine have no data type; job.experts.dispatch_bits is 8 or 16");
}

void warn_of_sizes_above_memory(const Scenario& scenario, const std::vector<Bytes>& sizes, Notes& notes) {
  const Bytes limit = memory_limit(scenario);
  if (std::ranges::none_of(sizes, [limit](Bytes size) { return size > limit; })) return;
  notes.warn("size-above-memory",
             fmt::format("sizes above {} would not fit into GPU memory in nccl-tests", format_size(limit)));
}

}  // namespace collsim::detail
