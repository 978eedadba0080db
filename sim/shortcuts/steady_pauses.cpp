#include "sim/shortcuts/steady_pauses.hpp"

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

std::map<FlowId, Bandwidth> paused_rates(const FlowGraph& graph, const GraphWork& works) {
  constexpr double kNoticeable = 0.999;
  LosslessRates rates(graph, windows_of(graph, works));
  std::map<FlowId, Bandwidth> paused;
  for (const std::vector<FlowId>& flows : flows_by_turn(graph, works)) {
    for (const FlowId flow : flows) rates.start(flow);
    rates.solve();
    for (const FlowId flow : flows) {
      if (rates.paused_by(flow) && rates.rate(flow) < rates.fair_rate(flow) * kNoticeable)
        paused[flow] = Bandwidth::from_gbytes(rates.rate(flow) / 1e3);
      rates.stop(flow);
    }
  }
  return paused;
}

}  // namespace

std::optional<FlowGraph> with_steady_pauses(const FlowGraph& graph, const GraphWork& works) {
  const std::map<FlowId, Bandwidth> paused = paused_rates(graph, works);
  if (paused.empty()) return std::nullopt;
  FlowGraph limited = graph;
  for (const FlowGroup& group : graph.groups()) {
    for (auto flow = paused.lower_bound(group.first); flow != paused.lower_bound(group.end); ++flow)
      limited.add_to_route(flow->first, {limited.add_link(flow->second * group.copies)});
  }
  return limited;
}

}  // namespace collsim::detail::sim
