#include <array>

#include "sim/shortcuts/anchoring.hpp"
#include "sim/shortcuts/folding.hpp"
#include "tests/sim/all_engines.hpp"

using namespace collsim;
using namespace collsim::detail::sim;
using namespace collsim::detail::sim::testing;

namespace {

/// Two rings that run in opposite directions over the same links, of which every `period`th is slow.
FlowGraph opposed_rings(FlowId length, FlowId period) {
  std::vector<double> rates(length, 10);
  for (FlowId link = 0; link < length; link += period) rates[link] = 4;
  FlowGraph graph = graph_with_links(rates);
  for (const FlowId first : {FlowId{0}, length}) {
    for (FlowId i = 0; i < length; ++i) {
      add(graph, {{first == 0 ? i : length - 1 - i, 1}}, {{first + (i + length - 1) % length, 2, 4}},
          {.cap = Bandwidth::from_gbytes(8), .latency = us(3)});
    }
    graph.close_group();
  }
  return graph;
}

/// Checks that folding changes no time, and returns the flows that are left.
FlowId flows_after_folding(const FlowGraph& graph, const GraphWork& works) {
  const Folding folding = fold(graph, kinds_of_work(works));
  const Finishes whole = replay(graph, works);
  const Finishes folded = replay(folding.graph, folding.folded(works));
  for (std::size_t g = 0; g < works.size(); ++g)
    CHECK(folded[folding.group_of[g]].us() == Approx(whole[g].us()).epsilon(1e-6));
  return folding.graph.flow_count();
}

}  // namespace

TEST_CASE("rings fold to one period, unless their work differs") {
  const GroupWork work = steps_of(20, 10000);
  CHECK(flows_after_folding(opposed_rings(12, 1), {work, work}) == 1);
  CHECK(flows_after_folding(opposed_rings(12, 3), {work, work}) == 3);
  CHECK(flows_after_folding(opposed_rings(12, 12), {work, work}) == 12);
  CHECK(flows_after_folding(opposed_rings(12, 3), {work, steps_of(5, 10000)}) == 6);
}

TEST_CASE("equal branches fold, and keep the limit of links that nobody shares") {
  FlowGraph graph = graph_with_links({10, 3, 3, 2});
  for (const LinkId own : {1, 2, 3}) add(graph, {{0, 2}, {own, 1}});
  add(graph, {}, {{0}, {1}, {2}}, {.cap = Bandwidth::from_gbytes(5)});
  graph.close_group();
  CHECK(flows_after_folding(graph, {steps_of(10, 10000)}) == 3);
}

TEST_CASE("folding leaves random graphs as they are") {
  const auto [graph, works] = random_system(GENERATE(range(1U, 5U)));
  CHECK(flows_after_folding(graph, GraphWork(works.size(), steps_of(6, 1 << 18))) == graph.flow_count());
}

TEST_CASE("an anchored estimate becomes replay as its budget grows") {
  const auto [graph, works] = random_system(GENERATE(range(1U, 5U)));
  const GraphWork brief(works.size(), steps_of(12, 1 << 18));
  const std::array ranges{0, static_cast<int>(works.size())};
  const Estimator fast(graph);
  FastForward replayer(graph);
  const auto anchored = [&, &graph = graph](std::int64_t budget) {
    return anchored_estimate(graph, fast, replayer, brief, ranges, budget).front().time.us();
  };
  CHECK(anchored(0) == fast.estimate(brief, ranges).front().time.us());
  CHECK(anchored(graph.transfers(brief)) == Approx(last_of(replay(graph, brief))));
}
