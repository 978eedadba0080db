// What DeepEP's kernels cost apart from their links. They post to the NIC themselves, so there is no proxy.
#pragma once

#include "algorithms/expert_traffic.hpp"
#include "core/parameter_table.hpp"

namespace collsim::detail {

void declare_expert_parameters(ParameterTable& table);

/// Of one communicator. Rates are of one message for each token of a rank, not of all its copies.
class ExpertKernels {
 public:
  /// `slowdowns` are by rank.
  ExpertKernels(const Parameters& parameters, const GpuPart& gpu, const Experts& experts,
                Collective collective, const Plan& plan, const ExpertTraffic& traffic,
                const std::vector<double>& slowdowns);

  [[nodiscard]] int sms() const { return sms_; }
  [[nodiscard]] Rank busiest_rank() const { return busiest_rank_; }
  /// What the busiest SMs can send on.
  [[nodiscard]] Bandwidth copy_rate() const { return copy_rate_; }
  /// The low-latency mode's second pass, which sorts what has arrived by expert, or sums it.
  [[nodiscard]] Bandwidth unpack_rate() const { return unpack_rate_; }
  /// The kernel's start and end, and in the throughput mode the filling of its queues.
  [[nodiscard]] Duration latency(double tokens) const;
  /// The low-latency mode ends with a flag to each expert in another domain.
  [[nodiscard]] Duration signalling() const { return signalling_; }
  /// What a byte of a token takes of an NVLink, where one of NCCL's takes 1.
  [[nodiscard]] double nvlink_cost() const { return nvlink_cost_; }

 private:
  int sms_ = 0;
  Rank busiest_rank_ = 0;
  Bandwidth copy_rate_ = Bandwidth::unlimited();
  Bandwidth unpack_rate_ = Bandwidth::unlimited();
  Duration start_;
  double queued_tokens_ = 0;
  Duration per_queued_token_;
  Duration signalling_;
  double nvlink_cost_ = 1;
};

}  // namespace collsim::detail
