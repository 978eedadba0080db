#include "sim/rates/max_min.hpp"

#include <random>

#include "tests/sim/all_engines.hpp"

using namespace collsim;
using namespace collsim::detail::sim;
using namespace collsim::detail::sim::testing;

TEST_CASE("rates that follow each change equal those solved from scratch") {
  constexpr FlowId kFlows = 200;
  constexpr LinkId kLinks = 60;
  std::mt19937 random(GENERATE(range(1U, 5U)));
  const auto below = [&](std::uint32_t count) { return static_cast<std::uint32_t>(random() % count); };
  std::vector<double> rates(kLinks);
  for (double& rate : rates) rate = 10 + 5 * below(3);
  FlowGraph graph = graph_with_links(rates);
  // Neighbours share links, so a change can travel far.
  for (FlowId flow = 0; flow < kFlows; ++flow) {
    const LinkId link = below(kLinks);
    add(graph, {{link, 1}, {(link + 1 + below(2)) % kLinks, 0.5F * static_cast<float>(1 + below(3))}}, {},
        {.cap = Bandwidth::from_gbytes(2 + below(10))});
  }
  graph.close_group();

  MaxMinRates following(graph);
  std::vector<bool> sending(kFlows);
  std::vector<double> reported(kFlows);
  double worst = 0;
  for (int instant = 0; instant < 300; ++instant) {
    for (std::uint32_t changes = 1 + below(4); changes > 0; --changes) {
      const FlowId flow = below(kFlows);
      sending[flow] = !sending[flow];
      sending[flow] ? following.start(flow) : following.stop(flow);
    }
    for (const FlowId flow : following.solve()) reported[flow] = following.rate(flow);
    MaxMinRates fresh(graph);
    for (FlowId flow = 0; flow < kFlows; ++flow) {
      if (sending[flow]) fresh.start(flow);
    }
    for (const FlowId flow : fresh.solve())
      worst = std::max(worst, std::abs(reported[flow] / fresh.rate(flow) - 1));
  }
  CHECK(worst < 1e-9);
}
