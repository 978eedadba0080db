#include "sim/rates/lossless.hpp"

#include "sim/replay.hpp"
#include "sim/shortcuts/steady_pauses.hpp"
#include "tests/sim/all_engines.hpp"

using namespace collsim;
using namespace collsim::detail::sim;
using namespace collsim::detail::sim::testing;

namespace {

/// Links 0 to 2 are sending ports, 3 is a wide trunk with a buffer of 1 MB, and 4 and 5 are receiving ports.
FlowGraph fabric_with_paths(double first_receiver, const std::vector<std::pair<LinkId, LinkId>>& ports) {
  FlowGraph graph = graph_with_links({50, 50, 50, 200, first_receiver, 50});
  for (const auto& [from, to] : ports) {
    const FlowId flow = add(graph, {{from, 1}, {3, 1}, {to, 1}});
    graph.set_feeds(graph.route(flow), {{.to = 3, .from = from}, {.to = to, .from = 3}},
                    Duration::from_us(5));
    graph.close_group();
  }
  return graph;
}

double gbytes_of_last(const FlowGraph& graph, Bytes window) {
  LosslessRates rates(graph, std::vector(graph.flow_count(), window));
  for (FlowId flow = 0; flow < graph.flow_count(); ++flow) rates.start(flow);
  rates.solve();
  return rates.rate(graph.flow_count() - 1) / 1e3;
}

}  // namespace

TEST_CASE("a slow receiver holds a bystander to its own rate, less what the buffer takes") {
  const FlowGraph graph = fabric_with_paths(10, {{0, 4}, {1, 5}});
  CHECK(gbytes_of_last(graph, kGiB * 100) == Approx(10).epsilon(1e-4));
  CHECK(gbytes_of_last(graph, Bytes(2'000'000)) == Approx(20));
  CHECK(gbytes_of_last(graph, Bytes(900'000)) == Approx(50));
}

TEST_CASE("a receiver that is as fast as its sender pauses nobody") {
  FlowGraph graph = fabric_with_paths(50, {{0, 4}, {0, 4}, {1, 5}});
  CHECK(gbytes_of_last(graph, kGiB) == Approx(50));
}

TEST_CASE("pauses treat ports alike, however many flows each has") {
  CHECK(gbytes_of_last(fabric_with_paths(10, {{0, 4}, {0, 4}, {0, 4}, {1, 5}}), kGiB * 100) ==
        Approx(10).epsilon(1e-4));
}

TEST_CASE("a bystander speeds up once the jam is over") {
  const FlowGraph graph = fabric_with_paths(50, {{0, 4}, {1, 4}, {2, 5}});
  const Finishes ends = replay(graph, {steps_of(1, 1e9), steps_of(1, 1e9), steps_of(1, 2e9)});
  CHECK(ends[0].ms() == Approx(40));
  CHECK(ends[2].ms() == Approx(60).epsilon(1e-3));
}

TEST_CASE("steady pauses limit the collectives that do not cross the jam") {
  const FlowGraph graph = fabric_with_paths(10, {{0, 4}, {1, 5}});
  const GraphWork works(2, steps_of(1, 1e11));
  const FlowGraph limited = with_steady_pauses(graph, works, std::vector<GroupId>{0, 1, 2}).value_or(graph);
  CHECK(limited.lone_rate(1, 1).gbytes() == Approx(10).epsilon(1e-4));
  CHECK_FALSE(with_steady_pauses(graph, works, std::vector<GroupId>{0, 2, 2}));
}
