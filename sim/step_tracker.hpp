// The steps within a transfer: when each may start, given those of its neighbours in the group.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "sim/flow_graph.hpp"
#include "sim/rates/rate_model.hpp"

namespace collsim::detail::sim {

/// Times are plain microseconds and sizes plain bytes here, as in the event loop.
class StepTracker {
 public:
  /// It times the steps of flows with a steady rate by itself, unless `rates` is null. `progress` is as in
  /// Observer.
  StepTracker(const FlowGraph& graph, const RateModel* rates,
              const std::function<void(std::int64_t)>& progress);

  /// The group's first steps start at `now`, after the work's delay.
  void begin(GroupId group, const GroupWork& work, double now);
  /// The last byte of the flow's current step has left.
  void finish(FlowId flow, double now);
  /// The size of the flow's current step.
  [[nodiscard]] double size(FlowId flow) const { return size_of(states_[flow]); }

  /// What has become known: when steps start, and when groups have delivered their last.
  [[nodiscard]] const std::vector<std::pair<FlowId, double>>& starts() const { return starts_; }
  [[nodiscard]] const std::vector<std::pair<GroupId, double>>& ends() const { return ends_; }
  void forget_news() {
    starts_.clear();
    ends_.clear();
  }

 private:
  /// Step k needs step k - offset of `other`, finished `delay` earlier.
  struct Need {
    double delay;
    FlowId other;
    std::uint8_t offset;
    Rendezvous rendezvous;
    /// The step's start needs only the other's start, and its end the other's end.
    bool cut_through;
  };
  /// Of the current step. Once Sent, it ends when the cut-through steps that feed it have.
  enum class Phase : std::uint8_t { Waiting, Started, Sent };
  struct State {
    std::int64_t done = 0;
    /// Where its times begin in `history_`. Windows keep neighbours within `history_mask` + 1 steps of each
    /// other, so no more are kept.
    std::uint32_t history = 0;
    std::uint8_t history_mask = 0;
    Phase phase = Phase::Waiting;
    /// It closes loops: a flow of a cycle that waits with a lag.
    bool closes = false;
    bool unsettled = false;
    GroupId group = 0;
    std::uint32_t first_need = 0;
    std::uint32_t end_need = 0;
    /// Needs before this one are met, by time `ready`.
    std::uint32_t next_need = 0;
    std::int64_t step_in_repeat = 0;
    double ready = 0;
    /// When the current step's bytes had left.
    double sent = 0;
    double loop_start = 0;
    /// Microseconds per byte at its steady rate, or 0 without one; and the same at its turn rate.
    double steady_cost = 0;
    double turn_cost = 0;
    const Pace* pace = nullptr;
  };
  struct GroupState {
    GroupWork work;
    /// All of them, or those up to the end of a repeat that drains.
    std::int64_t steps = 0;
    FlowId unfinished_flows = 0;
    double end = 0;
  };

  void link_needs();
  [[nodiscard]] double size_of(const State& state) const {
    const GroupWork& work = groups_[state.group].work;
    return (state.step_in_repeat < work.body_steps ? work.body_size : work.tail_size).as_double();
  }
  double& finished(const State& state, std::int64_t step) {
    return history_[state.history + (step & state.history_mask)];
  }
  /// Kept only for flows with cut-through.
  double& started(const State& state, std::int64_t step) {
    return history_[state.history + state.history_mask + 1 + (step & state.history_mask)];
  }
  void unsettle(FlowId flow);
  /// Moves the flows in `unsettled_` on as far as they can go, and with them those that wait for them.
  void settle();
  /// Returns whether its neighbours have anything new to see.
  bool advance(FlowId flow);
  bool try_start(State& state);
  void close_loop(State& state);
  bool try_end(State& state);
  /// Ends the group, or lets its next repeat begin.
  void drained(GroupId id);

  const FlowGraph& graph_;
  const std::function<void(std::int64_t)>& progress_;
  std::vector<GroupState> groups_;
  std::vector<State> states_;
  std::vector<Need> needs_;
  std::vector<double> history_;
  std::vector<std::pair<FlowId, double>> starts_;
  std::vector<std::pair<GroupId, double>> ends_;
  std::vector<FlowId> unsettled_;
  std::int64_t steps_done_ = 0;
};

}  // namespace collsim::detail::sim
