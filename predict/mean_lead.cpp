// A rank ends when its first step's way to it and the slowest hop before it allow. It can be no further ahead
// of the next rank than the buffer between them holds.
#include "predict/mean_lead.hpp"

#include <algorithm>

namespace collsim::detail {

Duration mean_lead(const sim::FlowGraph& graph, const std::vector<float>& link_weights, sim::GroupId chain,
                   const sim::GroupWork& work, Duration total) {
  const sim::FlowGroup& group = graph.groups()[chain];
  const Bytes size = work.bytes() / work.steps();
  const auto steps = static_cast<double>(work.steps_per_repeat());
  const auto on_links = [&](sim::FlowId flow) {
    Duration time;
    for (const sim::LinkUse use : graph.links(flow))
      time = std::max(time, size / graph.capacities()[use.link] * link_weights[use.link]);
    return time;
  };
  // No result passes what a link can carry, although nccl-tests' mean of few calls can.
  Duration busiest_link;
  for (sim::FlowId flow = 0; flow < graph.flow_count(); ++flow)
    busiest_link = std::max(busiest_link, on_links(flow));

  struct Hop {
    /// When its first step has left, and the time per step that it and the hops before it allow.
    Duration first;
    Duration period;
  };
  std::vector<Hop> hops;
  Hop hop{work.delay, {}};
  for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
    const sim::Pace& pace = graph.pace(flow);
    const Duration own = std::max(size / pace.cap, on_links(flow));
    Duration pause = work.pause;
    if (pace.rendezvous == sim::Rendezvous::Offer)
      pause = std::max(pause, pace.latency + pace.credit_latency);
    const bool overlaps = flow > group.first && graph.pace(flow - 1).cut_through;
    const Duration way = pace.latency + (overlaps ? Duration() : own);
    const Duration period = std::max(own + pace.gap, pace.turn(size)) + pause / steps;
    hop = {hop.first + way * pace.stands_for, std::max(hop.period, period)};
    hops.push_back(hop);
  }

  const auto later = static_cast<double>(work.steps() - 1);
  // What these estimates leave out is taken to slow every hop alike.
  const double scale = std::max(1.0, total / (hop.first + hop.period * later));
  Duration end = total;
  Duration sum;
  double ranks = 0;
  for (std::size_t index = hops.size(); index-- > 0;) {
    const sim::FlowId flow = group.first + static_cast<sim::FlowId>(index);
    const sim::Pace& pace = graph.pace(flow);
    if (index + 1 < hops.size()) {
      const Duration free = (hops[index].first + hops[index].period * later) * scale;
      const Duration ahead = hops[index + 1].first - hops[index].first +
                             hop.period * ((graph.waits(flow + 1).front().window - 1) * pace.stands_for);
      end = std::min(end, std::max(free, end - ahead * scale));
    }
    if (pace.is_wire) continue;
    sum += end * pace.stands_for;
    ranks += pace.stands_for;
  }
  return std::max(Duration(),
                  total - std::max(sum / ranks, busiest_link * static_cast<double>(work.steps())));
}

}  // namespace collsim::detail
