#include <array>

#include "tests/sim/all_engines.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::sim;
using namespace collsim::detail::sim::testing;

TEST_CASE("flows share a link equally, and the survivor gets all of it") {
  FlowGraph graph = graph_with_links({10});
  for (int i = 0; i < 2; ++i) {
    add(graph, {{0, 1}});
    graph.close_group();
  }
  check_all_engines(graph, {steps_of(1, 10000), steps_of(1, 30000)}, {2, 4});
}

TEST_CASE("what a capped flow leaves goes to the others") {
  FlowGraph graph = graph_with_links({10});
  add(graph, {{0, 1}}, {}, {.cap = Bandwidth::from_gbytes(2)});
  graph.close_group();
  add(graph, {{0, 1}});
  graph.close_group();
  check_all_engines(graph, {steps_of(100, 2000), steps_of(100, 8000)}, {100, 100});
}

TEST_CASE("a flow held back on one link leaves room on another") {
  FlowGraph graph = graph_with_links({10, 1});
  add(graph, {{0, 1}, {1, 1}});
  graph.close_group();
  add(graph, {{0, 1.5}});
  graph.close_group();
  check_all_engines(graph, {steps_of(100, 1000), steps_of(100, 6000)}, {100, 100});
}

TEST_CASE("a chain fills and then runs at its slowest hop") {
  FlowGraph graph = graph_with_links({10, 5, 10});
  const Pace pace{.latency = us(1)};
  const FlowId first = add(graph, {{0, 1}}, {}, pace);
  const FlowId second = add(graph, {{1, 1}}, {{first}}, pace);
  add(graph, {{2, 1}}, {{second}}, pace);
  graph.close_group();
  check_all_engines(graph, {steps_of(10, 10000)}, {(2 + 3 + 2) + 9 * 2});
}

TEST_CASE("the credit window limits a long connection") {
  FlowGraph graph = graph_with_links({10, 10});
  const FlowId first = add(graph, {{0, 1}}, {}, {.latency = us(19), .credit_latency = us(19)});
  add(graph, {{1, 1}}, {{first, 0, 4}});
  graph.close_group();
  // Four steps per round trip of 40 us.
  check_all_engines(graph, {steps_of(401, 10000)}, {100 * 40 + 21});
}

TEST_CASE("a ring of small steps pays each hop's latency") {
  FlowGraph graph = graph_with_links({10, 10, 10});
  for (FlowId i = 0; i < 3; ++i)
    add(graph, {{i, 1}}, {{(i + 2) % 3, 1, 8}}, {.latency = us(i == 0 ? 10 : 1)});
  graph.close_group();
  check_all_engines(graph, {steps_of(4, 1000)}, {4 * 0.1 + 10 + 1 + 1 + 10});
}

TEST_CASE("repeats overlap in a chain, apart from their pause") {
  FlowGraph graph = graph_with_links({10, 10});
  const FlowId first = add(graph, {{0, 1}}, {}, {.latency = us(5)});
  add(graph, {{1, 1}}, {{first}});
  graph.close_group();
  GroupWork work = steps_of(1, 10000);
  work.repeats = 20;
  work.pause = us(3);
  check_all_engines(graph, {work}, {7 + 19 * 4});
}

TEST_CASE("equal groups fold into copies that take as long") {
  const bool fold = GENERATE(false, true);
  FlowGraph graph = graph_with_links({10});
  const RouteId route = graph.add_route(std::vector<LinkUse>{{0, 1}}, graph.add_pace({}));
  for (int i = 0; i < 3; ++i) {
    graph.add_flow(route);
    fold ? graph.fold_group(0) : graph.close_group();
  }
  REQUIRE(graph.groups().size() == (fold ? 1 : 3));
  check_all_engines(graph, GraphWork(graph.groups().size(), steps_of(5, 10000)), {15, 15, 15});
}

TEST_CASE("the engines agree on random graphs") {
  const auto [graph, works] = random_system(GENERATE(range(1U, 13U)));
  const double reference = last_of(replay(graph, works));
  CHECK(last_of(replay_with_simgrid(graph, works)) == Approx(reference).epsilon(0.01));
  CHECK(last_of(FastForward(graph).finishes(works)) == Approx(reference).epsilon(0.03));
  const Timing estimate =
      Estimator(graph).estimate(works, std::array{0, static_cast<int>(works.size())}).front();
  CHECK(estimate.lower.us() <= reference * 1.001);
  CHECK(estimate.upper.us() >= reference * 0.999);
}

TEST_CASE("SimGrid shares a link by weights that are no simple fractions") {
  FlowGraph graph = graph_with_links({10});
  for (const float weight : {0.003F, 1.0471F, 2.7183F}) add(graph, {{0, weight}});
  graph.close_group();
  CHECK(last_of(replay_with_simgrid(graph, {steps_of(1, 100000)})) == Approx(37.684).epsilon(1e-3));
}

TEST_CASE("a rendezvous costs each repeat its pause once") {
  FlowGraph graph = graph_with_links({10});
  const FlowId sender = add(graph, {{0, 1}}, {}, {.latency = us(1), .rendezvous = Rendezvous::Kernel});
  add(graph, {}, {{sender}}, {.cap = Bandwidth::from_gbytes(1e6)});
  graph.close_group();
  GroupWork work = steps_of(1, 100000);
  work.repeats = 10;
  work.pause = us(20);
  const double expected = 10 * (10 + 1) + 9 * 20;
  CHECK(last_of(replay(graph, {work})) == Approx(expected).epsilon(1e-4));
  CHECK(Estimator(graph).estimate({work}).front().time.us() == Approx(expected).epsilon(1e-4));
}
