// Small flow graphs whose times can be worked out by hand. Links move 1000 bytes per microsecond and GB/s.
#pragma once

#include <random>

#include "sim/flow_graph.hpp"

namespace collsim::detail::sim::testing {

inline FlowGraph graph_with_links(const std::vector<double>& gbytes) {
  FlowGraph graph;
  for (const double rate : gbytes) graph.add_link(Bandwidth::from_gbytes(rate));
  return graph;
}

inline FlowId add(FlowGraph& graph, const std::vector<LinkUse>& links, const std::vector<Wait>& waits = {},
                  const Pace& pace = {}) {
  return graph.add_flow(graph.add_route(links, graph.add_pace(pace)), waits);
}

inline GroupWork steps_of(std::int64_t steps, std::int64_t bytes) {
  return {.body_steps = steps, .body_size = Bytes(bytes)};
}

/// Rings and chains over a few links that they share at random.
inline std::pair<FlowGraph, GraphWork> random_system(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](double low, double high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  constexpr LinkId kLinks = 12;
  std::vector<double> capacities(kLinks);
  for (double& capacity : capacities) capacity = between(10, 60);
  FlowGraph graph = graph_with_links(capacities);
  GraphWork works;
  for (int group = 0; group < 4; ++group) {
    const FlowId first = graph.flow_count();
    const FlowId length = 2 + random() % 5;
    const bool ring = random() % 2 == 0;
    for (FlowId i = 0; i < length; ++i) {
      const auto link = static_cast<LinkId>(random() % kLinks);
      std::vector<Wait> waits;
      if (ring) waits.push_back({first + (i + length - 1) % length, 2, 4});
      if (!ring && i > 0) waits.push_back({first + i - 1, 0, 8});
      add(graph, {{link, 1}, {(link + 5) % kLinks, 0.5F * static_cast<float>(1 + random() % 4)}}, waits,
          {Bandwidth::from_gbytes(between(10, 40)), Duration::from_us(between(0, 1)),
           Duration::from_us(between(1, 5)), Duration::from_us(between(1, 2)), Duration(),
           Bandwidth::from_gbytes(between(8, 80)), Bandwidth::unlimited(), random() % 2 == 0});
    }
    graph.close_group();
    works.push_back(steps_of(200, 256 << 10));
  }
  return {std::move(graph), works};
}

}  // namespace collsim::detail::sim::testing
