#include "sim/scheduler.hpp"

#include "sim/event_queue.hpp"
#include "tests/sim/all_engines.hpp"

using namespace collsim;
using namespace collsim::detail::sim;
using namespace collsim::detail::sim::testing;

namespace {

/// Groups of one flow each, on one link that moves 1000 bytes per microsecond.
FlowGraph lone_flows(int count, const Pace& pace = {}) {
  FlowGraph graph = graph_with_links({1});
  for (int i = 0; i < count; ++i) {
    add(graph, {{0, 1}}, {}, pace);
    graph.close_group();
  }
  return graph;
}

std::vector<TaskSpan> check_ends(const FlowGraph& graph, const TaskGraph& tasks,
                                 const std::vector<double>& expected_us) {
  MaxMinRates rates(graph);
  std::vector<TaskSpan> spans = run_tasks(graph, tasks, rates);
  REQUIRE(spans.size() == expected_us.size());
  for (std::size_t task = 0; task < spans.size(); ++task)
    CHECK(spans[task].end.us() == Approx(expected_us[task]));
  return spans;
}

}  // namespace

TEST_CASE("a transfer that begins late shares the link from then on") {
  TaskGraph tasks;
  tasks.add({.group = 0, .bytes = Bytes(4000)});
  const TaskId pause = tasks.add({.time = us(2)});
  tasks.precedences.push_back({tasks.add({.group = 1, .bytes = Bytes(5000)}), pause});
  check_ends(lone_flows(2), tasks, {6, 2, 9});
}

TEST_CASE("a task begins once the last bytes of all its predecessors have arrived, and names the last") {
  TaskGraph tasks;
  const TaskId brief = tasks.add(0, steps_of(10, 1000));
  const TaskId lasting = tasks.add(1, steps_of(30, 1000));
  const TaskId last = tasks.add(2, steps_of(5, 1000));
  tasks.precedences = {{last, brief}, {last, lasting}};
  const FlowGraph graph = lone_flows(3, {.latency = us(2)});
  CHECK(check_ends(graph, tasks, {22, 42, 42 + 5 + 2})[last].cause == lasting);
  tasks.precedences.front().lag = us(100);
  CHECK(check_ends(graph, tasks, {22, 42, 122 + 5 + 2})[last].cause == brief);
}

TEST_CASE("transfers on one group take turns, each with its own bytes") {
  FlowGraph graph = graph_with_links({1, 1});
  const FlowId first = add(graph, {{0, 1}});
  add(graph, {{1, 1}}, {{first}});
  graph.close_group();
  TaskGraph tasks;
  tasks.add({.group = 0, .bytes = Bytes(3000)});
  tasks.add(0, steps_of(4, 1000));
  tasks.add({.group = 0, .bytes = Bytes(500)});
  check_ends(graph, tasks, {6, 6 + 5, 11 + 1});
}

TEST_CASE("a transfer waits for thread blocks, and a computation runs on those that are left") {
  TaskGraph tasks{.gpus = {{.blocks = 8, .least_share = 0.25}}};
  tasks.add({.group = 0, .bytes = Bytes(10000), .gpu = 0, .blocks = 4});
  tasks.add({.group = 1, .bytes = Bytes(8000), .gpu = 0, .blocks = 7});
  tasks.add({.time = us(10), .gpu = 0});
  // The computation does 5 us of its work beside the first transfer, and 2 us beside the second.
  CHECK(check_ends(lone_flows(2), tasks, {10, 18, 21})[1].cause == 0);
}

TEST_CASE("tasks that wait for each other never end, and the others do") {
  const TaskGraph tasks{.tasks = {{.time = us(1)}, {.time = us(1)}, {.time = us(3)}},
                        .precedences = {{0, 1}, {1, 0}}};
  const FlowGraph graph;
  MaxMinRates rates(graph);
  const std::vector<TaskSpan> spans = run_tasks(graph, tasks, rates);
  CHECK((spans[0].end == kNever && spans[1].end == kNever && spans[2].end == us(3)));
}

TEST_CASE("a group begins when the one that it follows has ended, under every method") {
  FlowGraph graph = lone_flows(2, {.latency = us(2)});
  add(graph, {{0, 1}});
  graph.close_group(1);
  const GraphWork works(3, steps_of(100, 1000));
  for (const Finishes& ends :
       {replay(graph, works), replay_with_simgrid(graph, works), FastForward(graph).finishes(works)})
    CHECK(ends.back().us() == Approx(302));
}

TEST_CASE("steps that need no events end when they would with them") {
  const auto [graph, works] = random_system(GENERATE(range(1U, 5U)));
  std::int64_t watched = 0;
  const Observer observer{.transfer = [&](FlowId, Duration, Duration, Bytes) { return ++watched > 0; }};
  const GraphWork brief(works.size(), steps_of(20, 1 << 18));
  CHECK(last_of(replay(graph, brief)) == Approx(last_of(replay(graph, brief, observer))).epsilon(1e-6));
  CHECK(watched == graph.transfers(brief));
}

TEST_CASE("simultaneous events come in the order of their numbers") {
  EventQueue queue(5);
  for (const EventId event : {3, 0, 4, 2, 1}) queue.set(event, 1);
  for (EventId event = 0; event < 5; ++event) CHECK(queue.pop() == event);
}
