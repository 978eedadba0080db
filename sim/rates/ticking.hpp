// For thousands of flows that all begin at once and end at different times, each of which would change all
// rates.
#pragma once

#include <utility>
#include <vector>

#include "sim/rates/rate_model.hpp"
#include "sim/task_graph.hpp"

namespace collsim::detail::sim {

/// Flows may begin only at zero, or as they end. It hands out what an ended flow leaves only at the next
/// tick, which is 1% later at most.
class TickingRates final : public RateModel {
 public:
  /// Adds the ticks to `tasks`.
  TickingRates(RateModel& exact, FlowId flows, TaskGraph& tasks) : exact_(exact), stopped_(flows) {
    constexpr double kFirstUs = 0.1;
    constexpr int kTicks = 3500;
    Duration time = Duration::from_us(kFirstUs);
    for (int tick = 0; tick < kTicks; ++tick, time = time * 1.01) tasks.add({.time = time});
  }

  void start(FlowId flow) override {
    if (stopped_[flow]) {
      stopped_[flow] = false;
      restarted_.push_back(flow);
    } else {
      exact_.start(flow);
    }
  }
  void stop(FlowId flow) override {
    stopped_[flow] = true;
    unreported_.push_back(flow);
    is_tick_ = false;
  }
  const std::vector<FlowId>& solve() override {
    solved_ = std::exchange(restarted_, {});
    if (!std::exchange(is_tick_, true)) return solved_;
    for (const FlowId flow : std::exchange(unreported_, {})) {
      if (stopped_[flow]) exact_.stop(flow);
      stopped_[flow] = false;
    }
    const std::vector<FlowId>& changed = exact_.solve();
    solved_.insert(solved_.end(), changed.begin(), changed.end());
    return solved_;
  }
  [[nodiscard]] double rate(FlowId flow) const override { return exact_.rate(flow); }

 private:
  RateModel& exact_;
  /// By flow: `exact_` still takes it to be sending.
  std::vector<bool> stopped_;
  std::vector<FlowId> unreported_;
  std::vector<FlowId> restarted_;
  std::vector<FlowId> solved_;
  /// No flow has stopped since the last solve.
  bool is_tick_ = true;
};

}  // namespace collsim::detail::sim
