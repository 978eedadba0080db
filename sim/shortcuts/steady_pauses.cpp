#include "sim/shortcuts/steady_pauses.hpp"

#include <algorithm>
#include <map>

#include "sim/rates/lossless.hpp"

namespace collsim::detail::sim {
namespace {

/// The flows of the groups that follow none, then of those that follow these, and so on.
std::vector<std::vector<FlowId>> flows_by_turn(const FlowGraph& graph, const GraphWork& works) {
  std::vector<std::vector<FlowId>> flows;
  std::vector<std::size_t> turns;
  for (std::size_t g = 0; g < works.size(); ++g) {
    const FlowGroup& group = graph.groups()[g];
    turns.push_back(group.follows == kNone ? 0 : turns[group.follows] + 1);
    if (turns.back() == flows.size()) flows.emplace_back();
    for (FlowId flow = group.first; flow < group.end && works[g].steps() > 0; ++flow)
      flows[turns.back()].push_back(flow);
  }
  return flows;
}

struct PausedFlow {
  Bandwidth rate;
  LinkId jam = 0;
};

std::map<FlowId, PausedFlow> paused_flows(const FlowGraph& graph, const GraphWork& works) {
  constexpr double kNoticeable = 0.999;
  LosslessRates rates(graph, windows_of(graph, works));
  std::map<FlowId, PausedFlow> paused;
  for (const std::vector<FlowId>& flows : flows_by_turn(graph, works)) {
    for (const FlowId flow : flows) rates.start(flow);
    rates.solve();
    for (const FlowId flow : flows) {
      if (const auto jam = rates.paused_by(flow);
          jam && rates.rate(flow) < rates.fair_rate(flow) * kNoticeable)
        paused[flow] = {Bandwidth::from_gbytes(rates.rate(flow) / 1e3), *jam};
      rates.stop(flow);
    }
  }
  return paused;
}

}  // namespace

std::optional<FlowGraph> with_steady_pauses(const FlowGraph& graph, const GraphWork& works,
                                            std::span<const GroupId> first_groups) {
  if (first_groups.size() <= 2) return std::nullopt;
  const std::map<FlowId, PausedFlow> paused = paused_flows(graph, works);
  std::optional<FlowGraph> limited;
  // By link, the latest collective that crosses it, counted from 1.
  std::vector<std::size_t> crossed_by(graph.capacities().size());
  for (std::size_t next = 1; next < first_groups.size(); ++next) {
    const auto groups = std::span(graph.groups()).first(first_groups[next]).subspan(first_groups[next - 1]);
    for (const FlowGroup& group : groups) {
      for (FlowId flow = group.first; flow < group.end; ++flow) {
        for (const LinkUse& use : graph.links(flow)) crossed_by[use.link] = next;
      }
    }
    for (const FlowGroup& group : groups) {
      for (auto flow = paused.lower_bound(group.first); flow != paused.lower_bound(group.end); ++flow) {
        if (crossed_by[flow->second.jam] == next) continue;
        FlowGraph& changed = limited ? *limited : limited.emplace(graph);
        changed.add_to_route(flow->first, {changed.add_link(flow->second.rate * group.copies)});
      }
    }
  }
  return limited;
}

}  // namespace collsim::detail::sim
