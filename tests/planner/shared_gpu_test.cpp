#include "tests/planner/fixtures.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::fixtures;

namespace {

constexpr const char* kLoneH100 =
    R"({"gpu": "h100-sxm5-80gb", "cpu": "intel-sapphire-rapids", "sockets": [["gpu0"]]})";

Plan shared_plan(System system, int ranks_per_gpu) {
  system.minor = 30;
  Scenario scenario = system.scenario();
  scenario.job.ranks_per_gpu = scenario.job.threads_per_process = ranks_per_gpu;
  return plan_for(scenario);
}

}  // namespace

// The figures of the first two cases are from NCCL 2.30.7's log on an H100.
TEST_CASE("two ranks on one GPU get NCCL's graphs and choices") {
  const Plan plan = shared_plan({kLoneH100}, 2);
  const GraphView ring = graph_of(plan, "ring");
  CHECK(ring.order == std::vector(32, std::vector<std::string>{"gpu0.0", "gpu0.1"}));
  CHECK(ring.limits.speed_intra.gbytes() == 60);
  CHECK(ring.limits.type_intra == PathType::LOC);
  CHECK(graph_of(plan, "tree").limits.speed_intra.gbytes() == 6);
  CHECK(std::vector{plan.coll_channels, plan.p2p_channels, plan.p2p_channels_per_peer} ==
        std::vector{64, 64, 2});
  const auto chosen = [&](Bytes size) {
    const Choice choice = choose(plan, Collective::AllReduce, size);
    return std::pair(choice.protocol, choice.channels);
  };
  CHECK(chosen(kKiB * 8) == std::pair(Protocol::LL, 1));
  CHECK(chosen(kKiB * 64) == std::pair(Protocol::LL, 8));
  CHECK(chosen(kKiB * 512) == std::pair(Protocol::LL, 64));
  CHECK(chosen(kMiB * 4) == std::pair(Protocol::Simple, 64));
  CHECK(plan.notes.warnings.size() == 1);
  CHECK(plan.notes.has("blocks-crowd-gpu"));
}

TEST_CASE("four ranks on one GPU get NCCL's estimates") {
  const Plan plan = shared_plan({kLoneH100, 1, {{"NCCL_MAX_NCHANNELS", "2"}}}, 4);
  const std::map<std::pair<Algorithm, Protocol>, std::pair<double, double>> logged_us_and_gbytes = {
      {{Algorithm::Tree, Protocol::LL}, {12.8, 23.2}},
      {{Algorithm::Tree, Protocol::LL128}, {25.4, 68.7}},
      {{Algorithm::Tree, Protocol::Simple}, {32.4, 88.3}},
      {{Algorithm::Ring, Protocol::LL}, {12.6, 94}},
      {{Algorithm::Ring, Protocol::LL128}, {29, 782.9}},
      {{Algorithm::Ring, Protocol::Simple}, {42.6, 1280}}};
  for (const Bytes size : {Bytes(8), kGiB * 8}) {
    const std::vector<Choice> all = candidates(plan, Collective::AllReduce, size);
    REQUIRE(all.size() == 6);
    for (const Choice& choice : all) {
      const auto [us, gbytes] = logged_us_and_gbytes.at({choice.algorithm, choice.protocol});
      const double expected = us + static_cast<double>(size.count()) / gbytes / 1000;
      CHECK(std::abs(choice.nccl_estimate.us() / expected - 1) < 0.005);
    }
  }
  CHECK(choose(plan, Collective::AllReduce, kMiB * 16).protocol == Protocol::LL128);
}

TEST_CASE("the ranks of a GPU share its links, and NVLS is off") {
  const Plan plan = shared_plan({kH100, 2}, 2);
  CHECK(ring_gbytes(plan) == ring_gbytes(shared_plan({kH100, 2}, 1)));
  CHECK(plan.nvls_channels == 0);
  std::map<Connection::Transport, int> hops;
  const std::vector<Rank> ring = ring_order(plan, 0);
  for (std::size_t at = 0; at < ring.size(); ++at)
    ++hops[connection(plan, Algorithm::Ring, 0, ring[at], ring[(at + 1) % ring.size()]).transport];
  using enum Connection::Transport;
  CHECK(hops == std::map<Connection::Transport, int>{{SameGpu, 16}, {Nvlink, 14}, {Network, 2}});
}

TEST_CASE("sharing a GPU in a way that NCCL cannot run is reported") {
  CHECK(mentions(shared_plan({kLoneH100}, 4).notes.warnings, "NCCL_MAX_NCHANNELS=32"));
  CHECK_FALSE(shared_plan({kLoneH100, 1, {{"NCCL_MAX_NCHANNELS", "32"}}}, 4).notes.has("blocks-exceed-gpu"));
  CHECK(shared_plan({kLoneH100, 1, {{"NCCL_MAX_NCHANNELS", "16"}}}, 4).notes.warnings.empty());
  CHECK_THROWS_WITH(shared_plan({kH100, 1, {{"NCCL_NVLS_ENABLE", "1"}}}, 2),
                    ContainsSubstring("share a GPU"));
  CHECK_THROWS_WITH(shared_plan({kH100, 1, {{"NCCL_MULTI_RANK_GPU_ENABLE", "0"}}}, 2),
                    ContainsSubstring("refuses"));
}
