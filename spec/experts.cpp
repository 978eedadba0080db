#include "spec/experts.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/mapped.hpp"
#include "spec/member.hpp"

namespace collsim::detail {
namespace {

constexpr Bytes kActivationBytes{2};
constexpr std::string_view kExpertsExample =
    R"(dispatch and combine need job.experts, such as {"count": 256, "top_k": 8, "hidden": 7168, "tokens": 128})";

}  // namespace

const Experts& experts_of(const Job& job) {
  if (!job.experts) throw Error(std::string(kExpertsExample));
  return *job.experts;
}

Bytes size_of_tokens(const Experts& experts, double tokens) {
  return Bytes(std::llround((kActivationBytes * experts.hidden).as_double() * tokens));
}

double tokens_of_size(const Experts& experts, Bytes size) {
  return size.as_double() / (kActivationBytes * experts.hidden).as_double();
}

std::vector<Bytes> token_sizes(const Job& job, const std::vector<int>& tokens) {
  const Experts& experts = experts_of(job);
  const std::vector<int>& counts = tokens.empty() ? experts.tokens : tokens;
  if (!counts.empty()) return mapped(counts, [&](int count) { return size_of_tokens(experts, count); });
  if (const auto* sizes = std::get_if<std::vector<Bytes>>(&job.sizes)) return *sizes;
  throw Error("/job/experts", R"("tokens" is missing: how many each rank has; or give --tokens)");
}

void set_job_sizes(Job& job, const std::vector<Bytes>& sizes) {
  if (!moves_tokens(job.collective) || !job.experts || job.experts->tokens.empty()) {
    job.sizes = sizes;
    return;
  }
  job.experts->tokens = mapped(sizes, [&](Bytes size) {
    return static_cast<int>(std::lround(tokens_of_size(experts_of(job), size)));
  });
}

void refuse_tokens(Collective collective, std::string_view why) {
  if (moves_tokens(collective))
    throw Error(fmt::format("{} is sent by DeepEP's kernels, so {}", name_of(collective), why));
}

Bytes token_payload(const Experts& experts, Collective collective) {
  if (collective == Collective::Combine || experts.dispatch_bits == 16)
    return kActivationBytes * experts.hidden;
  constexpr int kValuesPerScale = 128;
  return Bytes(experts.hidden + 4 * divide_up(experts.hidden, kValuesPerScale));
}

/// As in DeepEP's internode_ll.cu and internode.cu.
Bytes token_message(const Experts& experts, Collective collective) {
  constexpr Bytes kVector{16};
  Bytes header = kVector;
  if (experts.mode == Experts::Mode::Throughput) {
    // The token's source, a weight for each of its experts, and on the way out their numbers.
    header = Bytes(8) + Bytes(collective == Collective::Dispatch ? 8 : 4) * experts.top_k;
  }
  return kVector * divide_up((token_payload(experts, collective) + header).count(), kVector.count());
}

void validate_experts(const Job& job) {
  const Member at = Member() / "job" / "experts";
  if (!job.experts) {
    if (moves_tokens(job.collective)) (Member() / "job" / "collective").fail(std::string(kExpertsExample));
    return;
  }
  const Experts& experts = *job.experts;
  (at / "count").expect(experts.count, kExpertCountRange);
  (at / "top_k").expect(experts.top_k, kTopKRange);
  if (experts.top_k > experts.count)
    (at / "top_k").fail(fmt::format("a token cannot go to {} of {} experts", experts.top_k, experts.count));
  (at / "hidden").expect(experts.hidden, kHiddenRange);
  for (const int tokens : experts.tokens) (at / "tokens").expect(tokens, kTokensRange);
  (at / "mode").expect_enum(experts.mode, expert_mode_names().size());
  if (experts.node_limit) (at / "node_limit").expect(*experts.node_limit, kNodeLimitRange);
  (at / "skew").expect(experts.skew, kSkewRange);
  (at / "sms").expect(experts.sms, kExpertSmsRange);
  if (experts.dispatch_bits != 8 && experts.dispatch_bits != 16)
    (at / "dispatch_bits").fail(fmt::format("expected 8 or 16, not {}", experts.dispatch_bits));
}

}  // namespace collsim::detail
