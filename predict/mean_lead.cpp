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
  const auto step_time = [&](sim::FlowId flow) {
    Duration time = size / graph.pace(flow).cap;
    for (const sim::LinkUse use : graph.links(flow))
      time = std::max(time, size / graph.capacities()[use.link] * link_weights[use.link]);
    return time;
  };

  struct Hop {
    /// When its first step has left, and the time per step that it and the hops before it allow.
    Duration first;
    Duration period;
  };
  std::vector<Hop> hops;
  Hop hop{work.delay, {}};
  for (sim::FlowId flow = group.first; flow < group.end; ++flow) {
    const sim::Pace& pace = graph.pace(flow);
    const Duration own = step_time(flow);
    Duration pause = work.pause;
    if (pace.rendezvous == sim::Rendezvous::Offer)
      pause = std::max(pause, pace.latency + pace.credit_latency);
    const bool overlaps = flow > group.first && graph.pace(flow - 1).cut_through;
    const Duration way = pace.latency + (overlaps ? Duration() : own);
    hop = {hop.first + way * pace.stands_for, std::max(hop.period, own + pace.gap + pause / steps)};
    hops.push_back(hop);
  }

  // The chain's real time says how far these estimates are off.
  const Duration last = hop.first + hop.period * static_cast<double>(work.steps() - 1);
  Duration lead;
  Duration sum;
  double ranks = 0;
  for (std::size_t index = hops.size(); index-- > 0;) {
    const sim::FlowId flow = group.first + static_cast<sim::FlowId>(index);
    const sim::Pace& pace = graph.pace(flow);
    if (index + 1 < hops.size()) {
      const Duration free_end =
          hops[index].first + hops[index].period * static_cast<double>(work.steps() - 1);
      const Duration held = lead + (hops[index + 1].first - hops[index].first) +
                            hop.period * ((graph.waits(flow + 1).front().window - 1) * pace.stands_for);
      lead = std::min(last - free_end, held);
    }
    // Only a NIC's flow waits for offers, and it is no rank.
    if (pace.rendezvous == sim::Rendezvous::Offer) continue;
    sum += lead * pace.stands_for;
    ranks += pace.stands_for;
  }
  return sum / ranks * (total / last);
}

}  // namespace collsim::detail
