#include "sim/critical_path.hpp"

#include <algorithm>

namespace collsim::sim {
namespace {

Spread crossing(const FlowCost& cost, float size) {
  return {cost.alone * size, cost.lockstep * size, cost.shared * size};
}

Spread operator+(const Spread& a, const Spread& b) {
  return {a.alone + b.alone, a.lockstep + b.lockstep, a.shared + b.shared};
}

Spread operator+(const Spread& a, float b) { return a + Spread{b, b, b}; }

Spread operator*(const Spread& a, float b) { return {a.alone * b, a.lockstep * b, a.shared * b}; }

void raise(Spread& value, const Spread& floor) {
  value = {std::max(value.alone, floor.alone), std::max(value.lockstep, floor.lockstep),
           std::max(value.shared, floor.shared)};
}

/// The largest sum of `length` consecutive values on a circle.
double longest_window(const std::vector<double>& hops, std::size_t length) {
  double sum = 0;
  for (std::size_t i = 0; i < length; ++i) sum += hops[i];
  double best = sum;
  for (std::size_t i = 0, ahead = length; i < hops.size(); ++i, ++ahead) {
    sum += hops[ahead < hops.size() ? ahead : ahead - hops.size()] - hops[i];
    best = std::max(best, sum);
  }
  return best;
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

}  // namespace

PipelineTime time_pipeline(const FlowGraph& graph, const Contention& contention, const Group& group,
                           Bytes step, std::vector<Reach>& reach) {
  const auto size = static_cast<float>(step.count());
  PipelineTime time;
  for (FlowId flow = group.first; flow < group.end; ++flow) {
    const FlowCost& cost = contention.flows[flow];
    const Spread own = crossing(cost, size);
    Spread before;
    for (const Wait& wait : graph.waits(flow)) {
      const FlowCost& producer = contention.flows[wait.producer];
      const Spread hop = crossing(producer, size) + producer.latency;
      raise(before, reach[wait.producer].before + hop);
      const Pace& upstream = graph.pace(wait.producer);
      const auto credit = static_cast<float>(upstream.credit_latency.us());
      raise(time.period, (hop + own + credit) * (1.0F / static_cast<float>(wait.window)));
      if (upstream.rendezvous) raise(time.rendezvous, own + (producer.latency + credit));
    }
    reach[flow] = {before, Spread() + cost.latency};
    const Pace& pace = graph.pace(flow);
    raise(time.period, Spread{own.alone, own.alone, own.shared} + static_cast<float>(pace.gap.us()));
    raise(time.period, Spread() + static_cast<float>(pace.interval.us()));
    raise(time.fill, before + own + cost.latency);
  }
  for (FlowId flow = group.end; flow-- > group.first;) {
    const Spread onward = crossing(contention.flows[flow], size) + reach[flow].after;
    for (const Wait& wait : graph.waits(flow)) {
      raise(reach[wait.producer].after, onward + contention.flows[wait.producer].latency);
    }
  }
  return time;
}

// The critical path travels around the cycle, `lag` steps per hop, and may dwell at the slowest place.
Duration time_cycle(const FlowGraph& graph, const Contention& contention, const Group& group, Bytes step,
                    std::int64_t steps, double sharing) {
  if (steps == 0) return {};
  const auto send = [&](FlowId flow) {
    const FlowCost& cost = contention.flows[flow];
    return step.as_double() * std::max<double>(cost.alone, sharing * cost.shared);
  };
  std::vector<double> hops;
  double period = 0;
  std::size_t slowest = 0;
  for (FlowId flow = group.first; flow < group.end; ++flow) {
    const Wait& wait = graph.waits(flow).front();
    const FlowCost& cost = contention.flows[flow];
    const FlowCost& producer = contention.flows[wait.producer];
    if (wait.lag > 0) hops.push_back(0);
    hops.back() += send(flow) + cost.latency;
    // While a flow idles in its gap, others that share its link use the time.
    const Pace& pace = graph.pace(flow);
    const double own =
        std::max({step.as_double() * cost.alone + pace.gap.us(), pace.interval.us(), send(flow)});
    const double credit_loop =
        send(wait.producer) + producer.latency + send(flow) + graph.pace(wait.producer).credit_latency.us();
    if (const double here = std::max(own, credit_loop / wait.window); here > period) {
      period = here;
      slowest = hops.size() - 1;
    }
  }
  const int lag = graph.waits(group.first).front().lag;
  const auto crossed = static_cast<std::size_t>(divide_up(steps, lag));
  double lap = 0;
  for (const double hop : hops) lap += hop;
  const std::size_t laps = crossed / hops.size();
  const double travel = static_cast<double>(laps) * lap + longest_window(hops, crossed % hops.size()) +
                        static_cast<double>((steps - 1) % lag) * period;
  const double dwell = static_cast<double>(steps - 1) * period + hops[slowest] +
                       gain_around(hops, slowest, lag * period, crossed - 1);
  return Duration::from_us(std::max(travel, dwell));
}

}  // namespace collsim::sim
