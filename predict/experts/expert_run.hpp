// Times dispatch and combine. A communicator is one flow over all its links, or in the low-latency mode two:
// its SMs store and then unpack, while its NICs work beside them.
#pragma once

#include <vector>

#include "models/gpu/expert_kernels.hpp"
#include "predict/interval/path_costs.hpp"
#include "predict/sharing/job_flows.hpp"
#include "transport/route_table.hpp"

namespace collsim::detail {

/// Whether these are dispatches and combines. Throws Error if only some are.
bool are_of_experts(const std::vector<Operation>& operations);

/// The flows of one collective per communicator, for any sizes.
class ExpertRun {
 public:
  /// `system` must outlive it. Feeds are only for `job_flows`.
  ExpertRun(const PlannedSystem& system, const std::vector<Operation>& operations, bool with_feeds = false);

  [[nodiscard]] TimedLaunch time(const std::vector<Operation>& operations, bool with_link_times) const;
  /// Of the first communicator, with shares of `time`.
  [[nodiscard]] Accounting account(const std::vector<Operation>& operations, Duration time) const;
  /// As the function of that name.
  [[nodiscard]] std::vector<JobFlow> job_flows(const std::vector<Operation>& operations,
                                               const std::vector<Row>& rows) const;

 private:
  /// A communicator. Its flows carry one message for each token of a rank.
  struct Part {
    const Experts& experts;
    Collective collective;
    ExpertKernels kernels;
    /// After the NICs have sent their last token.
    Duration network_latency;
    /// Of a token, on the mean connection.
    double copies_per_connection = 0;
    /// The rank whose SMs have the most to do.
    GpuRef busiest;
    std::vector<sim::Feed> feeds;

    [[nodiscard]] Bytes sent(Bytes size) const;
    [[nodiscard]] Bytes per_connection(Bytes size) const;
  };

  void add_communicator(std::size_t index, Collective collective, bool with_feeds, RouteTable& routes);
  [[nodiscard]] sim::GraphWork works(const std::vector<Operation>& operations) const;
  [[nodiscard]] Row make_row(std::size_t index, Bytes size, const sim::Finishes& finishes) const;

  const PlannedSystem& system_;
  std::vector<Part> parts_;
  Flows flows_;
  std::vector<RoundCosts> costs_;
};

}  // namespace collsim::detail
