#include "predict/simulator.hpp"

#include "analysis/simulate/simulate.hpp"
#include "predict/communicators.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

namespace {

double busbw_of(const Scenario& scenario, Collective collective = Collective::AllReduce) {
  return Simulator(scenario).run({collective, kGiB * 4}).busbw.gbytes();
}

/// Every hop of a ring between these single-GPU nodes crosses the spine.
double ring_over_spine(Changes changes) {
  changes.insert(changes.begin(),
                 {{"/fabric", R"({"layout": "tor", "nodes_per_leaf": 1})"}, {"/job/env/NCCL_ALGO", "Ring"}});
  return busbw_of(preset_with("dgx-h100", 4, changes));
}

}  // namespace

TEST_CASE("regression: one thread for eight GPUs puts the fitted launch time under every small collective",
          "[regression]") {
  const Simulator simulator(preset_with("dgx-a100", 1, {{"/job/gpus_per_thread", "8"}}));
  using enum Collective;
  for (const Collective collective : {AllReduce, AllGather, ReduceScatter, Broadcast, Reduce}) {
    CHECK(simulator.run({collective, kKiB}).time.us() == Approx(34.5).epsilon(0.1));
  }
}

TEST_CASE("successive broadcasts overlap") {
  const auto time_of = [](const std::string& iterations) {
    return Simulator(preset_with("dgx-h100", 4, {{"/job/iterations", iterations}}))
        .run({Collective::Broadcast, kKiB})
        .time;
  };
  CHECK(time_of("100") < time_of("1") * 0.5);
}

TEST_CASE("results do not depend on the number of threads") {
  const Scenario scenario = preset_with("dgx-a100", 2);
  const std::vector<Bytes> sizes = {Bytes(8), kMiB, kMiB * 64, kGiB, kGiB * 8};
  const auto one = Simulator(scenario, Options{.threads = 1}).sweep(Collective::AllReduce, sizes);
  const auto four = Simulator(scenario, Options{.threads = 4}).sweep(Collective::AllReduce, sizes);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    CHECK(one[i].time == four[i].time);
    CHECK(one[i].time == Simulator(scenario).run({Collective::AllReduce, sizes[i]}).time);
  }
}

TEST_CASE("ECMP collides where adaptive routing does not, and queue pairs spread it") {
  const double adaptive = ring_over_spine({});
  const double ecmp = ring_over_spine({{"/fabric/routing", "ecmp"}});
  CHECK(ecmp < adaptive * 0.7);
  CHECK(ring_over_spine({{"/fabric/routing", "ecmp"}, {"/job/env/NCCL_IB_QPS_PER_CONNECTION", "16"}}) >
        ecmp * 1.2);
  const double half_of_the_nics = Bandwidth::from_gbits(8 * 400).gbytes() / 2;
  CHECK(ring_over_spine({{"/fabric/oversubscription", "2"}}) == Approx(half_of_the_nics).epsilon(0.1));
}

TEST_CASE("ACS and missing GPUDirect RDMA cost network bandwidth") {
  const Changes ring{{"/job/env/NCCL_ALGO", "Ring"}};
  const double healthy = busbw_of(preset_with("dgx-h100", 2, ring));
  CHECK(busbw_of(preset_with("dgx-h100", 2, {ring[0], {"/faults", R"([{"node": 1, "acs": true}])"}})) <
        healthy * 0.6);
  CHECK(busbw_of(preset_with("dgx-h100", 2, {ring[0], {"/node/gdr", "false"}})) < healthy * 0.8);
}

TEST_CASE("NCCL_TESTS_SPLIT makes communicators that share links") {
  const auto split = [](const std::string& name, const std::string& rule) {
    return preset_with("dgx-a100", 2,
                       {{"/job/env/" + name, "\"" + rule + "\""}, {"/job/env/NCCL_IB_HCA", "=mlx5_0"}});
  };
  const auto rails = communicators_of(split("NCCL_TESTS_SPLIT_MASK", "0x7"));
  REQUIRE(rails.size() == 8);
  CHECK(rails[3] == Communicator{{0, 3}, {1, 3}});
  CHECK(communicators_of(split("NCCL_TESTS_SPLIT", "mod 8")) == rails);
  CHECK(communicators_of(split("NCCL_TESTS_SPLIT", "/8")).size() == 2);
  CHECK_THROWS_WITH(communicators_of(split("NCCL_TESTS_SPLIT", "MOD 0")),
                    ContainsSubstring("NCCL_TESTS_SPLIT"));
  // A faster port would outrun the staging that the far GPUs need.
  const Scenario one_port = preset_with("dgx-a100", 2,
                                        {{"/job/env/NCCL_TESTS_SPLIT", "\"MOD 8\""},
                                         {"/job/env/NCCL_IB_HCA", "=mlx5_0"},
                                         {"/node/nic_speed", "100Gb/s"}});
  CHECK(busbw_of(one_port) == Approx(12.0 / 8).epsilon(0.15));
}

TEST_CASE("a short job slows a long one only while it runs") {
  const Scenario scenario = preset_with("dgx-a100", 2, {{"/job/env/NCCL_IB_HCA", "=mlx5_0"}});
  const Simulator both(scenario, {{{0, 0}, {1, 0}}, {{0, 1}, {1, 1}}},
                       {.engine = GENERATE(Engine::Auto, Engine::Fast)});
  const auto rows = both.run_each({{Collective::AllReduce, kGiB}, {Collective::AllReduce, kGiB * 3}});
  CHECK(rows[1].time / rows[0].time == Approx(2).epsilon(0.05));
}

TEST_CASE("a leaf that serves every rail has too few aggregation trees") {
  const Simulator simulator(preset_with("dgx-a100", 4, with_sharp({{"/fabric/layout", "tor"}})));
  CHECK_FALSE(simulator.run({Collective::AllReduce, kGiB}).sharp);
  CHECK_THAT(simulator.notes().warnings.at(0).text, ContainsSubstring("aggregation trees"));
}

TEST_CASE("one rank and zero bytes have a time") {
  const Simulator alone(preset_with("dgx-a100", 1, {{"/job/devices", "[0]"}}));
  CHECK(alone.run({Collective::AllReduce, kGiB}).algbw.gbytes() > 500);
  CHECK(alone.run({Collective::AllReduce, kGiB}).busbw == Bandwidth());
  const Row empty = Simulator(preset_with("dgx-a100", 2)).run({Collective::AllGather, Bytes(0)});
  CHECK(empty.time > Duration());
  CHECK(empty.busbw == Bandwidth());
}

TEST_CASE("a replay that would take hours says so first") {
  struct Announced {};
  Options options{.engine = Engine::Replay};
  std::string text;
  options.announce = [&](const std::string& message) {
    text = message;
    throw Announced();
  };
  const Simulator simulator(preset_with("dgx-h100", 4096, {{"/job/env/NCCL_ALGO", "Ring"}}), options);
  CHECK_THROWS_AS(simulator.run({Collective::AllReduce, kGiB * 8}), Announced);
  CHECK_THAT(text, ContainsSubstring("hours"));
}

TEST_CASE("large messages on a deep tree are marked as optimistic") {
  const auto warnings = [](int nodes) {
    const Changes tree{{"/job/env/NCCL_ALGO", "Tree"}, {"/job/sizes", R"(["1G"])"}};
    return texts_of(simulate(preset_with("dgx-h100", nodes, tree), {.engine = Engine::Fast}).notes.warnings);
  };
  CHECK(warnings(4).empty());
  CHECK_THAT(warnings(64).at(0), ContainsSubstring("as slow as predicted"));
}
