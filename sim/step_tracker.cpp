#include "sim/step_tracker.hpp"

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"

namespace collsim::detail::sim {
namespace {

constexpr std::int64_t kStepsBetweenReports = 1 << 14;

}  // namespace

StepTracker::StepTracker(const FlowGraph& graph, const RateModel* rates,
                         const std::function<void(std::int64_t)>& progress)
    : graph_(graph), progress_(progress), groups_(graph.groups().size()), states_(graph.flow_count()) {
  for (GroupId g = 0; g < std::ssize(groups_); ++g) {
    for (FlowId flow = graph.groups()[g].first; flow < graph.groups()[g].end; ++flow) {
      State& state = states_[flow];
      state.group = g;
      state.pace = &graph.pace(flow);
      state.turn_cost = 1 / state.pace->turn_rate.bytes_per_us();
      if (const double rate = rates != nullptr ? rates->steady_rate(flow) : 0; rate > 0)
        state.steady_cost = 1 / rate;
    }
  }
  link_needs();
}

void StepTracker::link_needs() {
  for (FlowId flow = 0; flow < states_.size(); ++flow) {
    for (const Wait& wait : graph_.waits(flow)) {
      for (State* state : {&states_[flow], &states_[wait.producer]}) {
        ++state->end_need;
        state->history_mask |= std::bit_ceil(wait.window) - 1;
      }
    }
  }
  std::uint32_t needs = 0;
  std::uint32_t times = 0;
  for (State& state : states_) {
    state.first_need = needs;
    needs += std::exchange(state.end_need, needs);
    state.history = times;
    times += (state.history_mask + 1) * (state.pace->cut_through ? 2 : 1);
  }
  needs_.resize(needs);
  history_.resize(times);
  for (FlowId flow = 0; flow < states_.size(); ++flow) {
    for (const Wait& wait : graph_.waits(flow)) {
      const Pace& producer = graph_.pace(wait.producer);
      needs_[states_[flow].end_need++] = {producer.latency.us(), wait.producer, wait.lag, Rendezvous::None,
                                          producer.cut_through};
      needs_[states_[wait.producer].end_need++] = {producer.credit_latency.us(), flow,
                                                   static_cast<std::uint8_t>(wait.window - wait.lag),
                                                   producer.rendezvous, false};
    }
  }
}

void StepTracker::begin(GroupId group, const GroupWork& work, double now) {
  const FlowGroup& flows = graph_.groups()[group];
  const double start = now + work.delay.us();
  groups_[group] = {work, work.drains ? work.steps_per_repeat() : work.steps(), flows.end - flows.first,
                    start};
  if (work.steps() == 0 || flows.first == flows.end) {
    ends_.emplace_back(group, start);
    return;
  }
  for (FlowId flow = flows.end; flow-- > flows.first;) {
    State& state = states_[flow];
    state.done = 0;
    state.next_need = state.first_need;
    state.ready = start;
    state.closes = work.loop_steps > 0 && !graph_.waits(flow).empty() && graph_.waits(flow).front().lag > 0;
    unsettle(flow);
  }
  settle();
}

void StepTracker::finish(FlowId flow, double now) {
  states_[flow].phase = Phase::Sent;
  states_[flow].sent = now;
  unsettle(flow);
  settle();
}

void StepTracker::unsettle(FlowId flow) {
  State& state = states_[flow];
  if (state.phase != Phase::Started && !std::exchange(state.unsettled, true)) unsettled_.push_back(flow);
}

void StepTracker::settle() {
  while (!unsettled_.empty()) {
    const FlowId flow = unsettled_.back();
    unsettled_.pop_back();
    State& state = states_[flow];
    state.unsettled = false;
    if (!advance(flow)) continue;
    for (std::uint32_t need = state.first_need; need < state.end_need; ++need) unsettle(needs_[need].other);
  }
}

bool StepTracker::advance(FlowId flow) {
  State& state = states_[flow];
  for (bool moved = false;; moved = true) {
    if (state.phase == Phase::Waiting) {
      if (!try_start(state)) return moved;
      moved = moved || state.pace->cut_through;
      if (state.steady_cost == 0) {
        starts_.emplace_back(flow, state.ready);
        return moved;
      }
      state.phase = Phase::Sent;
      state.sent = state.ready + size_of(state) * state.steady_cost;
    }
    if (!try_end(state)) return moved;
  }
}

bool StepTracker::try_start(State& state) {
  const GroupState& group = groups_[state.group];
  if (state.done == group.steps) return false;
  for (; state.next_need < state.end_need; ++state.next_need) {
    const Need& need = needs_[state.next_need];
    const bool meets = need.rendezvous != Rendezvous::None && state.step_in_repeat == 0;
    const std::int64_t step = state.done - (meets ? 1 : need.offset);
    if (step < 0) continue;
    const State& other = states_[need.other];
    const bool under_way = need.cut_through && other.phase != Phase::Waiting;
    if (other.done + (under_way ? 1 : 0) <= step) return false;
    const double since = need.cut_through ? started(other, step) : finished(other, step);
    const double pause = meets && need.rendezvous == Rendezvous::Kernel ? group.work.pause.us() : 0;
    state.ready = std::max(state.ready, since + need.delay + pause);
  }
  if (state.closes) close_loop(state);
  state.phase = Phase::Started;
  if (state.pace->cut_through) started(state, state.done) = state.ready;
  return true;
}

void StepTracker::close_loop(State& state) {
  const GroupWork& work = groups_[state.group].work;
  if (state.done > work.body_steps || state.done % work.loop_steps != 0) return;
  if (state.done > 0) {
    const Duration closing = closing_time(*state.pace, work, work.body_size) * work.closing_weight;
    const Duration step = work.body_size / state.pace->cap + state.pace->gap;
    const Duration busy = step * static_cast<double>(work.loop_steps) + closing;
    state.ready = std::max(state.ready + closing.us() * work.closing_together, state.loop_start + busy.us());
  }
  state.loop_start = state.ready;
}

bool StepTracker::try_end(State& state) {
  double now = state.sent;
  for (std::uint32_t index = state.first_need; index < state.end_need; ++index) {
    const Need& need = needs_[index];
    const std::int64_t step = state.done - need.offset;
    if (!need.cut_through || step < 0) continue;
    const State& other = states_[need.other];
    if (other.done <= step) return false;
    now = std::max(now, finished(other, step) + need.delay);
  }
  GroupState& group = groups_[state.group];
  const Pace& pace = *state.pace;
  const double turn = pace.interval.us() + size_of(state) * state.turn_cost;
  state.ready = std::max(now + pace.gap.us(), state.ready + turn);
  finished(state, state.done++) = now;
  state.phase = Phase::Waiting;
  state.next_need = state.first_need;
  if (++state.step_in_repeat == group.work.steps_per_repeat()) {
    state.step_in_repeat = 0;
    state.ready += group.work.pause.us();
  }
  if (state.done == group.steps) {
    group.end = std::max(group.end, now + delivery_time(pace, group.work).us());
    if (--group.unfinished_flows == 0) drained(state.group);
  }
  if (++steps_done_ % kStepsBetweenReports == 0) {
    throw_if_stopped();
    if (progress_) progress_(steps_done_);
  }
  return true;
}

void StepTracker::drained(GroupId id) {
  GroupState& group = groups_[id];
  if (group.steps == group.work.steps()) {
    ends_.emplace_back(id, group.end);
    return;
  }
  group.steps += group.work.steps_per_repeat();
  for (FlowId flow = graph_.groups()[id].first; flow < graph_.groups()[id].end; ++flow) {
    ++group.unfinished_flows;
    states_[flow].ready = group.end;
    unsettle(flow);
  }
}

}  // namespace collsim::detail::sim
