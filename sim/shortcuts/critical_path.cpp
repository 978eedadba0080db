#include "sim/shortcuts/critical_path.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace collsim::detail::sim {
namespace {

BySharing crossing(const FlowCost& cost, float size) {
  return {cost.alone * size, cost.lockstep * size, cost.shared * size};
}

BySharing operator+(const BySharing& a, const BySharing& b) {
  return {a.alone + b.alone, a.lockstep + b.lockstep, a.shared + b.shared};
}

BySharing operator-(const BySharing& a, const BySharing& b) {
  return {a.alone - b.alone, a.lockstep - b.lockstep, a.shared - b.shared};
}

BySharing operator+(const BySharing& a, float b) { return a + BySharing{b, b, b}; }

BySharing operator*(const BySharing& a, float b) { return {a.alone * b, a.lockstep * b, a.shared * b}; }

inline void raise(BySharing& value, const BySharing& floor) {
  value = {std::max(value.alone, floor.alone), std::max(value.lockstep, floor.lockstep),
           std::max(value.shared, floor.shared)};
}

BySharing least(const BySharing& a, const BySharing& b) {
  return {std::min(a.alone, b.alone), std::min(a.lockstep, b.lockstep), std::min(a.shared, b.shared)};
}

/// The least time from one step's start to the next, whatever the links do.
double least_period(const Pace& pace, double step) {
  return pace.interval.us() + step / pace.turn_rate.bytes_per_us();
}

struct Cycle {
  /// From one flow that waits with a lag to the next.
  std::vector<double> hops;
  /// The time per step at the slowest place, and the hop that holds it.
  double period = 0;
  std::size_t slowest = 0;
  double longest_gap = 0;
  /// The most that cut-through hides of a step. Where a path begins, nothing is hidden.
  double overlap = 0;
  /// One lap of what cut-through can never hide.
  double least_lap = 0;
};

Cycle measure_cycle(const FlowGraph& graph, const Contention& contention, const FlowGroup& group, Bytes step,
                    double sharing) {
  const auto send = [&](FlowId flow) {
    const FlowCost& cost = contention.flows[flow];
    return step.as_double() * std::max<double>(cost.alone, sharing * cost.shared);
  };
  Cycle cycle;
  for (FlowId flow = group.first; flow < group.end; ++flow) {
    const Wait& wait = graph.waits(flow).front();
    const Pace& pace = graph.pace(flow);
    const Pace& upstream = graph.pace(wait.producer);
    if (wait.lag > 0) cycle.hops.push_back(0);
    const double overlap = upstream.cut_through ? std::min(send(flow), send(wait.producer)) : 0;
    cycle.hops.back() += send(flow) - overlap + pace.latency.us();
    cycle.overlap = std::max(cycle.overlap, overlap);
    cycle.least_lap += (upstream.cut_through ? 0 : send(flow)) + pace.latency.us();
    cycle.longest_gap = std::max(cycle.longest_gap, pace.gap.us());
    // While a flow idles in its gap, others that share its link use the time.
    const double own = std::max({step.as_double() * contention.flows[flow].alone + pace.gap.us(),
                                 least_period(pace, step.as_double()), send(flow)});
    const double credit_loop =
        send(wait.producer) + upstream.latency.us() + send(flow) - overlap + upstream.credit_latency.us();
    if (const double here = std::max(own, credit_loop / wait.window); here > cycle.period) {
      cycle.period = here;
      cycle.slowest = cycle.hops.size() - 1;
    }
  }
  return cycle;
}

/// The largest sum of `crossed` consecutive hops, lap after lap.
double longest_travel(const std::vector<double>& hops, std::size_t crossed) {
  const std::size_t laps = crossed / hops.size();
  const std::size_t rest = crossed % hops.size();
  double sum = std::accumulate(hops.begin(), hops.begin() + static_cast<std::ptrdiff_t>(rest), 0.0);
  double best = sum;
  for (std::size_t i = 0, ahead = rest; i < hops.size(); ++i, ++ahead) {
    sum += hops[ahead < hops.size() ? ahead : ahead - hops.size()] - hops[i];
    best = std::max(best, sum);
  }
  return best + static_cast<double>(laps) * std::accumulate(hops.begin(), hops.end(), 0.0);
}

/// The most that a path gains by travelling up to `most` hops around hop `centre`, which it always crosses,
/// instead of dwelling for `dwell` per hop.
double gain_around(const std::vector<double>& hops, std::size_t centre, double dwell, std::size_t most) {
  const std::size_t reach = std::min(most, hops.size());
  std::vector<double> best_behind(reach + 1);
  double sum = 0;
  for (std::size_t i = 1, at = centre; i <= reach; ++i) {
    at = (at == 0 ? hops.size() : at) - 1;
    sum += hops[at] - dwell;
    best_behind[i] = std::max(best_behind[i - 1], sum);
  }
  double best = best_behind[reach];
  sum = 0;
  for (std::size_t i = 1, at = centre; i <= reach; ++i) {
    at = at + 1 == hops.size() ? 0 : at + 1;
    sum += hops[at] - dwell;
    best = std::max(best, sum + best_behind[std::min(reach, most - i)]);
  }
  return best;
}

/// Follows a pipeline's first step from flow to flow. Gives `fill` and `left_out`.
PipelineTime follow_first_step(const FlowGraph& graph, const Contention& contention, const FlowGroup& group,
                               float size, std::vector<Reach>& reach) {
  reach.resize(group.end - group.first);
  PipelineTime time;
  for (FlowId flow = group.first; flow < group.end; ++flow) {
    const FlowCost& cost = contention.flows[flow];
    const BySharing own = crossing(cost, size);
    const BySharing latency = BySharing() + cost.latency;
    Reach here{.after = latency, .after_end = latency};
    for (const Wait& wait : graph.waits(flow)) {
      const FlowCost& producer = contention.flows[wait.producer];
      const Reach& there = reach[wait.producer - group.first];
      const BySharing arrived = there.before + crossing(producer, size) + producer.latency;
      const bool cut_through = graph.paces()[producer.pace].cut_through;
      raise(here.starts, cut_through ? there.starts + producer.latency : arrived);
      if (cut_through) raise(here.before, arrived - own);
    }
    raise(here.before, here.starts);
    const BySharing arrived = here.before + own + latency;
    if (const double stands_for = graph.paces()[cost.pace].stands_for; stands_for > 1)
      time.left_out = time.left_out + (arrived - time.fill) * static_cast<float>(stands_for - 1);
    raise(time.fill, arrived);
    reach[flow - group.first] = here;
  }
  return time;
}

/// `back` is how long the consumer's word takes to reach the producer.
void add_rendezvous(Rendezvous kind, const BySharing& back, PipelineTime& time) {
  if (kind == Rendezvous::None) return;
  time.longest_rendezvous = std::max(time.longest_rendezvous, back.shared);
  if (kind != Rendezvous::Kernel) return;
  raise(time.rendezvous, back);
  time.stops = true;
}

}  // namespace

// The critical path runs from the first flow to the last, and dwells at one flow or in one credit loop.
PipelineTime time_pipeline(const FlowGraph& graph, const Contention& contention, const FlowGroup& group,
                           const GroupWork& work, std::vector<Reach>& reach) {
  const auto size = static_cast<float>((work.body_steps > 0 ? work.body_size : work.tail_size).count());
  const auto at = [&](FlowId flow) -> Reach& { return reach[flow - group.first]; };

  // A short last step counts for its share, except in the lower bound: it may never be waited for.
  const float later = static_cast<float>(work.bytes().count()) / size - 1;
  const auto full_later =
      static_cast<float>((work.body_steps > 0 ? work.body_steps : work.tail_steps) * work.repeats - 1);
  const BySharing later_steps{full_later, later, later};
  const auto pause =
      static_cast<float>(work.pause.us() * (work.repeats - 1) / static_cast<double>(work.steps()));
  const float steps_per_repeat = (later + 1) / static_cast<float>(work.repeats);
  // The longest that a repeat takes a flow which waits for an offer, and the longest step of any flow.
  BySharing offered;
  BySharing slowest;
  PipelineTime time = follow_first_step(graph, contention, group, size, reach);
  for (FlowId flow = group.end; flow-- > group.first;) {
    const Pace& pace = graph.paces()[contention.flows[flow].pace];
    const BySharing own = crossing(contention.flows[flow], size);
    const BySharing onward = own + at(flow).after;
    const auto gap = static_cast<float>(pace.gap.us());
    const float period = std::max(own.alone + gap, static_cast<float>(least_period(pace, size)));
    const BySharing once = at(flow).before + (full_later > 0 ? onward : own + at(flow).after_end);
    raise(time.total, once + later_steps * period);
    time.own_period = std::max(time.own_period, period);
    raise(slowest, own);
    time.longest_step = std::max(time.longest_step, own.alone);
    time.longest_period = std::max({time.longest_period, period, own.shared + gap});
    for (const Wait& wait : graph.waits(flow)) {
      const FlowCost& producer = contention.flows[wait.producer];
      const Pace& upstream = graph.paces()[producer.pace];
      const BySharing back = own + (producer.latency + static_cast<float>(upstream.credit_latency.us()));
      const BySharing produced = crossing(producer, size);
      const BySharing overlap = upstream.cut_through ? least(own, produced) : BySharing();
      const BySharing loop = back + produced - overlap;
      const auto window = static_cast<float>(wait.window);
      Reach& there = at(wait.producer);
      raise(there.after_end, (upstream.cut_through ? at(flow).after_end : onward) + producer.latency);
      raise(there.after, there.after_end);
      if (upstream.cut_through) raise(there.after, onward + producer.latency - produced);
      add_rendezvous(upstream.rendezvous, back, time);
      if (upstream.rendezvous == Rendezvous::Offer)
        raise(offered, back - overlap + produced * steps_per_repeat);
      time.longest_period = std::max(time.longest_period, loop.shared / window);
      if (loop.lockstep <= period * window || full_later < window) continue;
      const float loops = std::floor(full_later / window);
      // The pauses between repeats are added in full later, and pass while a flow waits for its credit.
      const float waiting = std::max(
          period * window, loop.lockstep - (upstream.rendezvous != Rendezvous::None ? 0 : pause * window));
      const BySharing through = there.before + produced - overlap + producer.latency + onward;
      raise(time.total, through + BySharing{loop.alone, waiting, waiting} * loops +
                            (later_steps + -loops * window) * period);
      time.own_period = std::max(time.own_period, waiting / window);
    }
  }
  // Waiting for the offer costs only what the group's own time for a repeat does not hide.
  raise(slowest, BySharing() + time.own_period);
  raise(time.rendezvous, offered - slowest * steps_per_repeat + static_cast<float>(-work.pause.us()));
  return time;
}

Closings time_closings(const FlowGraph& graph, const FlowGroup& group, const GroupWork& work) {
  Closings closings;
  if (work.loop_steps == 0) return closings;
  const auto loops_before_last = static_cast<double>(divide_up(work.steps(), work.loop_steps) - 1);
  for (FlowId flow = group.first; flow < group.end; ++flow) {
    const Pace& pace = graph.pace(flow);
    const Duration delivery = delivery_time(pace, work);
    closings.last = std::max(closings.last, delivery - pace.latency);
    if (graph.waits(flow).front().lag == 0) continue;
    const Duration between = closing_time(pace, work, work.body_size) * loops_before_last;
    closings.between = std::max(closings.between, between);
    closings.busy =
        std::max(closings.busy, work.bytes() / pace.cap + pace.gap * static_cast<double>(work.steps() - 1) +
                                    between + delivery);
  }
  return closings;
}

// The critical path travels around the cycle, `lag` steps per hop, and may dwell at the slowest place.
CycleTime time_cycle(const FlowGraph& graph, const Contention& contention, const FlowGroup& group, Bytes step,
                     std::int64_t steps, double sharing) {
  if (steps == 0) return {};
  Cycle cycle = measure_cycle(graph, contention, group, step, sharing);
  std::vector<double>& hops = cycle.hops;
  const int lag = graph.waits(group.first).front().lag;
  const auto crossed = static_cast<std::size_t>(divide_up(steps, lag));
  const double last_steps = static_cast<double>((steps - 1) % lag) * cycle.period;
  const double dwell = static_cast<double>(steps - 1) * cycle.period + hops[cycle.slowest] +
                       gain_around(hops, cycle.slowest, lag * cycle.period, crossed - 1);
  CycleTime time;
  time.likely =
      Duration::from_us(std::max(longest_travel(hops, crossed) + last_steps, dwell) + cycle.overlap);
  time.mean_travel =
      Duration::from_us(cycle.least_lap * static_cast<double>(crossed) / static_cast<double>(hops.size()));
  const double slow_period = cycle.period + cycle.longest_gap;
  for (double& hop : hops) hop = std::max(hop, lag * slow_period);
  time.at_most = Duration::from_us(longest_travel(hops, crossed) + lag * slow_period + cycle.overlap);
  return time;
}

}  // namespace collsim::detail::sim
