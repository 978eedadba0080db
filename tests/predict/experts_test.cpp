#include "spec/experts.hpp"

#include <numeric>
#include <random>
#include <set>

#include "algorithms/expert_traffic.hpp"
#include "predict/system.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

namespace {

constexpr Experts::Mode kRailMode = Experts::Mode::Throughput;

Scenario with_experts(const std::string& preset, int nodes, Experts::Mode mode) {
  Scenario scenario = preset_with(preset, nodes);
  scenario.job.experts = Experts{.count = 256, .top_k = 8, .hidden = 7168, .mode = mode};
  return scenario;
}

/// The mean numbers of nodes and of ranks that a token reaches, by drawing its scores as DeepSeek's gate
/// does.
std::pair<double, double> drawn_reach(int nodes, int limit) {
  constexpr int kDraws = 20000;
  std::vector<int> by_score(256);
  std::iota(by_score.begin(), by_score.end(), 0);
  std::mt19937 random(nodes);
  std::pair<double, double> sum;
  for (int draw = 0; draw < kDraws; ++draw) {
    std::ranges::shuffle(by_score, random);
    std::set<int> groups;
    for (std::size_t at = 0; std::ssize(groups) < limit; ++at) groups.insert(by_score[at] * nodes / 256);
    std::set<int> reached;
    std::set<int> ranks;
    int taken = 0;
    for (const int expert : by_score) {
      if (!groups.contains(expert * nodes / 256)) continue;
      reached.insert(expert * nodes / 256);
      ranks.insert(expert * nodes * 8 / 256);
      if (++taken == 8) break;
    }
    sum.first += static_cast<double>(reached.size()) / kDraws;
    sum.second += static_cast<double>(ranks.size()) / kDraws;
  }
  return sum;
}

}  // namespace

TEST_CASE("a token reaches as many nodes and ranks as under a gate that limits its groups") {
  for (const auto& [nodes, limit] : {std::pair(2, 2), {4, 2}, {8, 4}, {8, 8}, {32, 3}}) {
    Experts experts{.count = 256, .top_k = 8, .hidden = 7168, .mode = kRailMode, .node_limit = limit};
    const ExpertTraffic traffic = expert_traffic(plan_for(preset_with("dgx-h100", nodes)), experts);
    const auto [domains, ranks] = drawn_reach(nodes, limit);
    CHECK(traffic.staged == Approx(domains).epsilon(0.01));
    CHECK(traffic.to_rank.front() * nodes * 8 == Approx(ranks).epsilon(0.01));
  }
}

TEST_CASE("communicators of experts run at once, across nodes or within one") {
  const Scenario scenario = with_experts("dgx-1v", 4, kRailMode);
  const Operation dispatch{Collective::Dispatch, size_of_tokens(*scenario.job.experts, 4096)};
  const auto strided = [](int gpu) { return Communicator{{0, gpu}, {1, gpu}, {2, gpu}, {3, gpu}}; };
  const TimedLaunch alone = Simulator(scenario, {strided(0)}).run_on_links({dispatch});
  const TimedLaunch beside = Simulator(scenario, {strided(0), strided(1), Communicator{{0, 4}, {0, 5}}})
                                 .run_on_links(std::vector(3, dispatch));
  // Two GPUs of a DGX-1 share their switch's NIC.
  CHECK(beside.rows[0].time > alone.rows[0].time * 1.5);
  CHECK(beside.rows[2].time < beside.rows[0].time / 4);
  for (const Row& row : beside.rows) {
    CHECK(row.choice.channels == 20);
    CHECK(row.interval.upper > row.time);
  }
  Duration busiest;
  for (const auto& [link, time] : beside.links) busiest = std::max(busiest, time);
  CHECK(busiest / beside.rows[0].time == Approx(0.97).margin(0.03));
  CHECK(beside.per_flow > Bytes());
}

TEST_CASE("experts need their shape, and a launch to themselves") {
  const Operation dispatch{Collective::Dispatch, kMiB};
  CHECK_THROWS_WITH(Simulator(preset_with("dgx-h100", 1)).run(dispatch), ContainsSubstring("job.experts"));
  const Simulator pairs(with_experts("dgx-h100", 1, kRailMode), {{{0, 0}, {0, 1}}, {{0, 2}, {0, 3}}});
  CHECK_THROWS_WITH(pairs.run_each({dispatch, {Collective::AllReduce, kMiB}}), ContainsSubstring("share"));
}
