#include <limits>

#include "core/error.hpp"
#include "input/scenario/load.hpp"
#include "predict/simulator.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

TEST_CASE("with_options plans again when a switch holds more SHARP trees") {
  const Scenario scenario = parse_scenario(
      R"({"node": {"preset": "dgx-a100"}, "nodes": 4, "fabric": {"layout": "tor", "sharp": true},
                                               "job": {"env": {"NCCL_COLLNET_ENABLE": 1}}})");
  Options roomy;
  roomy.parameters.set("sharp.trees_per_switch", 8);
  const Operation operation{Collective::AllReduce, kGiB};
  const Simulator cramped(scenario);
  const Row changed = cramped.with_options(roomy).run(operation);
  CHECK(changed.sharp);
  CHECK(changed.time == Simulator(scenario, roomy).run(operation).time);
  CHECK(cramped.notes().has("sharp-trees-taken"));
  CHECK_FALSE(Simulator(scenario, roomy).with_options({}).run(operation).sharp);
}

TEST_CASE("a caller's nonsense is an Error") {
  const Scenario healthy = load_scenario("dgx-a100");
  const auto refuses = [&](const auto& edit, const std::string& place) {
    Scenario scenario = healthy;
    edit(scenario);
    CHECK_THROWS_WITH(Simulator(scenario), ContainsSubstring(place));
    CHECK_THROWS_WITH(Simulator(scenario, {{{0, 0}, {0, 1}}}), ContainsSubstring(place));
  };
  refuses([](Scenario& scenario) { scenario.fabric.nodes_per_leaf = 0; }, "nodes_per_leaf");
  refuses([](Scenario& scenario) { scenario.job.gpus_per_thread = 0; }, "gpus_per_thread");
  refuses([](Scenario& scenario) { scenario.job.iterations = 0; }, "iterations");
  refuses([](Scenario& scenario) { scenario.faults.push_back({.node = 5, .acs = true}); }, "/faults/0");

  const Simulator simulator(healthy);
  CHECK_THROWS_WITH(simulator.run({Collective::AllReduce, Bytes(-8)}), ContainsSubstring("size"));
  CHECK_THROWS_AS(simulator.run({Collective::AllReduce, Bytes(std::numeric_limits<std::int64_t>::max())}),
                  Error);
  CHECK_THROWS_AS(simulator.timeline({static_cast<Collective>(99), kMiB}, 10), Error);
  CHECK_THROWS_AS(Simulator(healthy, {{}}, {}), Error);
}
