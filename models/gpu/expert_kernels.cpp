#include "models/gpu/expert_kernels.hpp"

#include <algorithm>

#include "models/gpu/memory.hpp"
#include "spec/experts.hpp"
#include "spec/parts.hpp"

namespace collsim::detail {
namespace {

constexpr Handle<Duration> kExpertKernelTime{.name = "experts.kernel_time",
                                             .meaning = "A dispatch or a combine of no tokens within a node",
                                             .priors = {12},
                                             .spread = 0.5};
constexpr Handle<Duration> kExpertFlagTime{
    .name = "experts.flag_time",
    .meaning = "In the low-latency mode, the atomic that a GPU sends to each expert on another node",
    .priors = {0.05},
    .spread = 0.7};
constexpr Handle<double, 2> kUnpackEfficiency{
    .name = "experts.{}.unpack_efficiency",
    .variants = kExpertCollectiveNames,
    .meaning = "The low-latency mode's pass over what has arrived, against a plain copy by the whole GPU",
    .priors = {0.8, 0.5},
    .spread = 0.5,
    .maximum = 1};
constexpr Handle<double> kTokenNvlinkEfficiency{
    .name = "experts.nvlink_efficiency",
    .meaning = "NVLink's rate for tokens that go to random peers, against that for NCCL's even streams",
    .priors = {0.85},
    .spread = 0.1,
    .maximum = 1};
constexpr Handle<Bandwidth> kExpertSmRate{
    .name = "experts.sm_rate",
    .meaning = "In the throughput mode, what an SM copies from one queue to the next",
    .priors = {38},
    .spread = 0.3};
constexpr Handle<double> kQueuedTokens{
    .name = "experts.queued_tokens",
    .meaning =
        "In the throughput mode, the tokens that an SM copies while the queues of one hop fill and drain",
    .priors = {128},
    .spread = 0.7,
    .source = "DeepEP's default buffers"};

}  // namespace

void declare_expert_parameters(ParameterTable& table) {
  table.add(kExpertKernelTime, kExpertFlagTime, kUnpackEfficiency, kTokenNvlinkEfficiency, kExpertSmRate,
            kQueuedTokens);
}

ExpertKernels::ExpertKernels(const Parameters& parameters, const GpuPart& gpu, const Experts& experts,
                             Collective collective, const Plan& plan, const ExpertTraffic& traffic,
                             const std::vector<double>& slowdowns)
    : start_(kExpertKernelTime.in(parameters)), nvlink_cost_(1 / kTokenNvlinkEfficiency.in(parameters)) {
  // The most copies that one GPU handles at its tokens' end, at its experts' end, and in between.
  double at_tokens = 0;
  double at_experts = 0;
  double handed_out = 0;
  std::size_t smallest_domain = plan.ranks.size();
  for (const auto& [ranks] : plan.domains) {
    double to_domain = 0;
    for (const Rank rank : ranks) to_domain += traffic.to_rank[rank];
    for (const Rank rank : ranks) {
      at_tokens = std::max(at_tokens, experts.top_k * slowdowns[rank]);
      const double own = (traffic.to_rank[rank] * plan.size() + traffic.staged) * slowdowns[rank];
      if (own > at_experts * (1 + 1e-9)) busiest_rank_ = rank;
      at_experts = std::max(at_experts, own);
      handed_out = std::max(handed_out, to_domain * traffic.hands_out_for[rank] * slowdowns[rank]);
    }
    smallest_domain = std::min(smallest_domain, ranks.size());
  }

  const int all_sms = datasheet_for(gpu).multiprocessors;
  if (experts.mode == Experts::Mode::Throughput) {
    // Half the SMs hand tokens out. The others take them in, and fill the NIC's buffers.
    sms_ = std::min(experts.sms, all_sms);
    const Bandwidth sm_rate = kExpertSmRate.in(parameters);
    const int pairs = sms_ / 2;
    copy_rate_ = sm_rate * pairs / std::max(at_experts, handed_out);
    queued_tokens_ = kQueuedTokens.in(parameters);
    per_queued_token_ = token_message(experts, collective) / sm_rate * (plan.domains.size() > 1 ? 2 : 1);
    return;
  }
  sms_ = all_sms;
  const bool outward = collective == Collective::Dispatch;
  const Bandwidth memory = memory_copy_rate(parameters, gpu);
  copy_rate_ = memory / (outward ? at_tokens : at_experts);
  unpack_rate_ =
      memory * kUnpackEfficiency.in(parameters, name_of(collective)) / (outward ? at_experts : at_tokens);
  if (plan.domains.size() > 1) {
    signalling_ = kExpertFlagTime.in(parameters)*traffic.experts_per_rank *
                  static_cast<double>(plan.ranks.size() - smallest_domain);
  }
}

Duration ExpertKernels::latency(double tokens) const {
  return start_ + per_queued_token_ * std::min(tokens, queued_tokens_);
}

}  // namespace collsim::detail
