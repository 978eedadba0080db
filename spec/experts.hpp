// The sizes of dispatch and combine, and the rules for a job's experts.
#pragma once

#include <string>
#include <vector>

#include "core/ranges.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

inline constexpr ValueRange<int> kExpertCountRange{1, 1 << 20};
inline constexpr ValueRange<int> kTopKRange{1, 256};
inline constexpr ValueRange<int> kHiddenRange{1, 1 << 20};
inline constexpr ValueRange<int> kTokensRange{1, 1 << 24};
inline constexpr ValueRange<int> kNodeLimitRange{1, 1 << 20};
inline constexpr ValueRange<int> kExpertSmsRange{2, 1024};
inline constexpr ValueRange<double> kSkewRange{1, 1e6};

/// In the order of Experts::Mode.
inline std::vector<std::string> expert_mode_names() { return {"low_latency", "throughput"}; }
inline std::string mode_name(const Experts& experts) {
  return expert_mode_names().at(static_cast<std::size_t>(experts.mode));
}

/// Throws Error if the job has none.
const Experts& experts_of(const Job& job);

/// The size of a dispatch or a combine is that of a rank's tokens in 16 bits, however they are sent.
Bytes size_of_tokens(const Experts& experts, double tokens);
double tokens_of_size(const Experts& experts, Bytes size);
/// Of these tokens, or else of the job's. Throws Error if there are none.
std::vector<Bytes> token_sizes(const Job& job, const std::vector<int>& tokens = {});
/// Makes these the job's sizes, or for dispatch and combine its tokens.
void set_job_sizes(Job& job, const std::vector<Bytes>& sizes);

/// One copy of a token, with its scales.
Bytes token_payload(const Experts& experts, Collective collective);
/// With what DeepEP sends beside it.
Bytes token_message(const Experts& experts, Collective collective);

/// For what only NCCL's collectives have. Throws Error: "dispatch is sent by DeepEP's kernels, so `why`".
void refuse_tokens(Collective collective, std::string_view why);

/// Throws InvalidMember.
void validate_experts(const Job& job);

}  // namespace collsim::detail
