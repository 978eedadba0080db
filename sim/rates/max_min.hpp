// Max-min fair rates. Flow f has a limit, and weight w(f, l) on link l of capacity C(l). Rates r are feasible
// if
//
//   r(f) <= limit(f)   and, on every link,   sum over f of w(f, l) * r(f) <= C(l).
//
// They are max-min fair if each flow is at its limit, or has the top rate on some full link. Raising all
// rates together, and fixing those that reach a limit or fill a link, finds them (Bertsekas and Gallager,
// Data Networks, section 6.5.2).
//
// Take flows a, b and c on a link of 10 GB/s, of which a also crosses one of 2 GB/s. At 2 GB/s that link is
// full, and a is fixed. The others share the 8 GB/s that are left, and get 4 each.
#pragma once

#include <limits>
#include <vector>

#include "sim/flow_graph.hpp"
#include "sim/rates/rate_model.hpp"

namespace collsim::detail::sim {

/// The links that can hold a flow back. All users together cannot fill the others, or fill a narrower one
/// first.
struct BindingLinks {
  static constexpr std::uint32_t kDropped = std::numeric_limits<std::uint32_t>::max();
  /// By link of the graph, its index in `capacities`, or kDropped.
  std::vector<std::uint32_t> kept;
  /// In bytes per microsecond, as are `limits`: by flow, its rate with every link to itself.
  std::vector<double> capacities;
  std::vector<double> limits;
};
BindingLinks links_that_can_bind(const FlowGraph& graph);

/// Only links whose senders want more than their capacity are solved, and only where something changed.
class MaxMinRates final : public RateModel {
 public:
  explicit MaxMinRates(const FlowGraph& graph);

  void start(FlowId flow) override { want(flow, true); }
  void stop(FlowId flow) override { want(flow, false); }
  const std::vector<FlowId>& solve() override;
  [[nodiscard]] double rate(FlowId flow) const override { return flows_[flow].rate; }
  [[nodiscard]] double steady_rate(FlowId flow) const override {
    return flows_[flow].first_link == flows_[flow].end_link ? flows_[flow].limit : 0;
  }

 private:
  static constexpr std::uint32_t kNoLink = std::numeric_limits<std::uint32_t>::max();

  /// An entry in a flow's list of links, or in a link's list of senders. Each names its twin in the other.
  struct Share {
    std::uint32_t index = 0;
    std::uint32_t twin = 0;
    double weight = 0;
  };
  struct Sender {
    /// The rate with every link to itself.
    double limit = 0;
    double rate = 0;
    std::uint32_t first_link = 0;
    std::uint32_t end_link = 0;
    /// The full link that holds it back, if its limit does not.
    std::uint32_t bottleneck = kNoLink;
    std::uint64_t region = 0;
    /// What the next solve will make of `sending`.
    bool wants = false;
    bool sending = false;
    bool open = false;
  };
  struct Link {
    double capacity = 0;
    double demand = 0;
    double spare = 0;
    double open_weight = 0;
    std::uint64_t region = 0;
    /// All its senders need new rates.
    bool changed = false;
    std::uint32_t first_sender = 0;
    std::uint32_t end_sender = 0;
    [[nodiscard]] bool contended() const { return overfills(demand, capacity); }
  };

  [[nodiscard]] std::span<const Share> senders(const Link& link) const {
    return {senders_.data() + link.first_sender, senders_.data() + link.end_sender};
  }
  void want(FlowId flow, bool sending) {
    flows_[flow].wants = sending;
    touched_.push_back(flow);
  }
  void join(FlowId flow);
  void leave(FlowId flow);
  void mark_if_contended(std::uint32_t link);
  void solve_around(FlowId flow);
  void open(FlowId flow);
  void fill();
  void fix_rate(FlowId flow, double rate, std::uint32_t bottleneck);
  [[nodiscard]] bool is_fair(std::uint32_t border) const;

  std::vector<Sender> flows_;
  std::vector<Link> links_;
  std::vector<Share> flow_links_;
  std::vector<Share> senders_;
  /// Where to look at the next solve.
  std::vector<FlowId> touched_;
  std::vector<FlowId> started_;
  std::vector<std::uint32_t> changed_links_;
  std::vector<FlowId> solved_;
  /// The flows that are being solved together, their contended links, and those of these that others use too.
  std::uint64_t region_ = 0;
  std::vector<FlowId> region_flows_;
  std::vector<std::uint32_t> region_links_;
  std::vector<std::uint32_t> borders_;
  std::vector<FlowId> open_flows_;
  std::vector<std::uint32_t> full_links_;
  std::vector<std::uint64_t> solved_in_;
  std::uint64_t solves_ = 0;
};

}  // namespace collsim::detail::sim
