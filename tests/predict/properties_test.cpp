// What must hold on any system, checked on seeded random ones.
#include <fmt/format.h>

#include <random>

#include "input/scenario/load.hpp"
#include "models/pcie/links.hpp"
#include "predict/simulator.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

class RandomSystem {
 public:
  explicit RandomSystem(unsigned seed) : random_(seed) {
    const std::string nvlink = pick({"nvswitch", "nvswitch", "mesh", "none"});
    const std::string gpu = nvlink == "none" ? "l40s" : pick({"a100-sxm4-80gb", "h100-sxm5-80gb"});
    const std::string first_socket = socket(0);
    const std::string second_socket = socket(1);
    std::string fabric = R"("nodes_per_leaf": 1, "oversubscription": )" + pick({"1", "2"});
    fabric += R"(, "routing": ")" + pick({"adaptive", "static", "ecmp"}) + "\"";
    const std::string sharp = pick({"false", "true"});
    const std::string nodes = pick({"1", "2", "3"});
    const std::string cpu = pick({"amd-milan", "intel-sapphire-rapids"});
    json = fmt::format(R"({{"node": {{"gpu": "{}", "cpu": "{}", "pcie": "gen4x16", "nic_speed": "200Gb/s",
        "nvlink": {{"kind": "{}"}}, "sockets": [{}, {}]}}, "nodes": {}, "fabric": {{{}, "sharp": {}}},
        "job": {{"nccl": "2.30", "iterations": 1, "env": {{"NCCL_COLLNET_ENABLE": "1"}}}}}})",
                       gpu, cpu, nvlink, first_socket, second_socket, nodes, fabric, sharp);
    collective = static_cast<Collective>(seed % 2 == 0 ? 0 : seed / 2 % kCollectiveNames.size());
  }

  [[nodiscard]] Simulator simulator(Engine engine, const std::string& faults = "[]") const {
    return Simulator(parse_scenario(json, {{"/faults", faults, "test"}}), {.engine = engine});
  }

  std::string json;
  Collective collective;

 private:
  std::string pick(const std::vector<std::string>& choices) { return choices[random_() % choices.size()]; }

  std::string socket(int index) {
    const std::string layout =
        pick({R"([{{"switch": ["gpu{0}", "gpu{1}", "nic{2}"]}}])",
              R"([{{"switch": ["gpu{0}", "nic{2}"]}}, "gpu{1}"])", R"(["gpu{0}", "gpu{1}", "nic{2}"])"});
    return fmt::format(fmt::runtime(layout), 2 * index, 2 * index + 1, index);
  }

  std::mt19937 random_;
};

/// The share of the size column that the neediest group of `inside` ranks must receive from the others.
double share_crossing(Collective collective, double inside, double ranks) {
  switch (collective) {
    case Collective::AllGather:
    case Collective::Gather: return 1 - inside / ranks;
    case Collective::ReduceScatter:
    case Collective::Scatter: return inside / ranks;
    case Collective::AllToAll: return inside * (1 - inside / ranks);
    default: return 1;
  }
}

}  // namespace

TEST_CASE("no link ever carries more than its capacity", "[properties]") {
  const RandomSystem system(GENERATE(range(0U, 18U)));
  INFO(system.json << name_of(system.collective));
  const Timeline timeline = system.simulator(Engine::Replay).timeline({system.collective, kMiB * 24}, 100000);
  REQUIRE(!timeline.links.empty());
  double fullest = 0;
  for (const auto& history : timeline.links) {
    for (const auto& sample : history.samples)
      fullest = std::max(fullest, sample.rate / history.link.capacity);
  }
  CHECK(fullest <= 1 + 1e-6);
}

TEST_CASE("time is never below the cut bound", "[properties]") {
  const RandomSystem system(GENERATE(range(20U, 38U)));
  INFO(system.json << name_of(system.collective));
  const Simulator simulator = system.simulator(GENERATE(Engine::Auto, Engine::Fast));
  const Scenario& scenario = simulator.scenario();
  const Bytes size = kMiB * 384;
  const Duration time = simulator.run({system.collective, size}).time;
  const int ranks = 4 * scenario.nodes;
  const Bandwidth into_gpu =
      scenario.node.gpu.nvlink_rate * scenario.node.gpu.nvlinks + pcie_line_rate({4, 16});
  CHECK(time >= size / into_gpu * share_crossing(system.collective, 1, ranks));
  if (scenario.nodes > 1)
    CHECK(time >= size / Bandwidth::from_gbits(400) * share_crossing(system.collective, 4, ranks));
}

TEST_CASE("with the plan fixed, a clearly slower link never speeds up a large message", "[properties]") {
  const unsigned seed = GENERATE(range(40U, 58U));
  const RandomSystem system(seed);
  INFO(system.json << name_of(system.collective));
  const Operation large{system.collective, kGiB};
  const std::string fault =
      fmt::format(R"([{{"node": 0, "device": "{}", "slowdown": 3}}])", seed % 3 == 0 ? "gpu1" : "nic0");
  // Skipping the steady middle of a run costs a little precision.
  CHECK(system.simulator(Engine::Auto, fault).run(large).time >=
        system.simulator(Engine::Auto).run(large).time * 0.995);
}

TEST_CASE("the engines agree on random systems", "[properties]") {
  const RandomSystem system(GENERATE(range(60U, 78U)));
  INFO(system.json << name_of(system.collective));
  const Simulator reference = system.simulator(Engine::Replay);
  const auto run = [&](Engine engine, Bytes size) {
    return reference.with_options({.engine = engine}).run({system.collective, size});
  };
  CHECK(run(Engine::SimGrid, kMiB * 6).time.us() ==
        Approx(run(Engine::Replay, kMiB * 6).time.us()).epsilon(0.01));
  for (const Bytes size : {kKiB * 12, kMiB * 6, kMiB * 768}) {
    const Duration exact = run(Engine::Replay, size).time;
    CHECK(run(Engine::Auto, size).time.us() == Approx(exact.us()).epsilon(0.03));
    const Row fast = run(Engine::Fast, size);
    CHECK(fast.time.us() == Approx(exact.us()).epsilon(0.15));
    const Row::Bounds bounds = fast.bounds.value_or(Row::Bounds{});
    CHECK(bounds.lower <= exact * 1.001);
    CHECK(bounds.upper >= exact * 0.999);
  }
}
