// Regressions against figures that NCCL's maintainers and users have published; scenarios/README.md links
// most of the threads. The parameters were set or fitted with these figures in view, so passing validates
// nothing. docs/accuracy.md gives the error on sites left out of the fit.
#include <string>
#include <vector>

#include "analysis/simulate/simulate.hpp"
#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

constexpr Bytes kPublishedSize = kGiB * 8;

/// Within 10% of the published figure.
Approx about(double published) { return Approx(published).epsilon(0).margin(0.1 * published); }

Scenario example(const std::string& name, const std::vector<Override>& overrides = {}) {
  return load_scenario("scenarios/" + name + ".json", overrides);
}

Row published_row(const Scenario& scenario, Bytes size = kPublishedSize) {
  return Simulator(scenario).run({scenario.job.collective, size});
}

double published_busbw(const Scenario& scenario, Bytes size = kPublishedSize) {
  return published_row(scenario, size).busbw.gbytes();
}

Override on_nodes(int count) { return {"/nodes", std::to_string(count), "nodes"}; }
Override forcing(const std::string& algorithm) { return {"/job/env/NCCL_ALGO", algorithm, "algorithm"}; }

Scenario with_sharp_set(Scenario scenario, bool sharp) {
  scenario.fabric.sharp = sharp;
  scenario.job.env["NCCL_COLLNET_ENABLE"] = sharp ? "1" : "0";
  return scenario;
}

/// NCCL runs each ring that its search finds on two channels.
int rings_found(const Scenario& scenario) { return Simulator(scenario).plans().front().coll_channels / 2; }

}  // namespace

TEST_CASE("regression: an HGX A100 reaches 230 GB/s, and four of them 190", "[regression]") {
  CHECK(published_busbw(example("a100_hgx")) == about(230));
  CHECK(published_busbw(example("a100_hgx_4nodes")) == about(190));
  for (const char* name : {"a100_hgx", "a100_hgx_4nodes"}) {
    CAPTURE(name);
    const double smallest_us = published_row(example(name), Bytes(8)).time.us();
    CHECK(smallest_us >= 10);
    CHECK(smallest_us < 100);
  }
}

TEST_CASE("regression: two NICs behind an inner switch give the rate of one", "[regression]") {
  const auto [name, rings, busbw] = GENERATE(table<std::string, int, double>({
      {"nics_nested", 1, 24},
      {"nics_flat", 2, 48},
      {"nics_flat_advertised_nested", 1, 24},
      {"nics_nested_advertised_flat", 2, 24},
  }));
  const Scenario scenario = example(name);
  INFO(name);
  CHECK(rings_found(scenario) == rings);
  CHECK(published_busbw(scenario) == about(busbw));
}

TEST_CASE("regression: a third GPU takes a bridged pair of A100s from 208 GB/s to 20", "[regression]") {
  const auto with_threads = [](int threads) {
    Scenario scenario = example("a100_pcie_bridged");
    scenario.job.devices.resize(threads);
    scenario.job.threads_per_process = threads;
    return scenario;
  };
  CHECK(published_busbw(with_threads(2)) == about(208));
  CHECK(published_busbw(with_threads(3)) == about(20));
}

TEST_CASE("regression: the memory of an RTX 4090 ends an unchecked sweep at 12156305408 bytes",
          "[regression]") {
  Scenario scenario = example("rtx4090");
  scenario.job.check = false;
  CHECK(scenario.node.gpu.memory.count() == 25'386'352'640);
  const SimulationResult result = simulate(scenario, {.engine = Engine::Fast});
  CHECK(result.reduced_max_size.value_or(Bytes()).count() == 12'156'305'408);
}

TEST_CASE("regression: NVLS lifts H100s above Ring, and more so on more GPUs", "[regression]") {
  CHECK(published_busbw(load_scenario("dgx-h100", {forcing("Ring")})) == about(367));
  double on_fewer_gpus = 0;
  for (const auto& [gpus, published] : {std::pair{5, 420}, {6, 440}, {7, 460}, {8, 480}}) {
    Scenario scenario = load_scenario("dgx-h100", {forcing("NVLS")});
    scenario.job.devices.resize(gpus);
    const double busbw = published_busbw(scenario);
    CAPTURE(scenario.job.devices);
    CHECK(busbw == about(published));
    CHECK(busbw > on_fewer_gpus);
    on_fewer_gpus = busbw;
  }
}

TEST_CASE("regression: SHARP lifts 32 A100 nodes with four NICs from 96 GB/s to between 140 and 185",
          "[regression]") {
  const Scenario scenario = example("a100_hgx_4nodes_sharp", {on_nodes(32)});
  CHECK(published_busbw(with_sharp_set(scenario, false)) == about(96));
  const Row row = published_row(scenario);
  CHECK(row.sharp);
  CHECK(row.busbw.gbytes() >= 140);
  CHECK(row.busbw.gbytes() <= 185);
}

TEST_CASE("regression: with eight NICs SHARP lifts 32 A100 nodes from 192 GB/s until NVLink limits",
          "[regression]") {
  const Scenario scenario = example("a100_hgx_4nodes", {on_nodes(32)});
  CHECK(published_busbw(scenario) == about(192));
  const auto [row, accounting] =
      Simulator(with_sharp_set(scenario, true)).account({Collective::AllReduce, kPublishedSize});
  CHECK(row.sharp);
  CHECK(row.busbw.gbytes() >= 205);
  CHECK(row.busbw.gbytes() <= 270);
  CHECK(name_of(accounting.bottleneck.kind) == "nvlink");
}

TEST_CASE("regression: the SHARP example gains from SHARP on its four nodes", "[regression]") {
  const Scenario scenario = example("a100_hgx_4nodes_sharp");
  const Row row = published_row(scenario);
  CHECK(row.sharp);
  CHECK(row.busbw.gbytes() > 1.1 * published_busbw(with_sharp_set(scenario, false)));
}

TEST_CASE("regression: 64 B200 nodes reach 390 GB/s with Ring and 545 with CollNetDirect", "[regression]") {
  const Bytes measured_at = kGiB * 32;
  CHECK(published_busbw(load_scenario("dgx-b200", {on_nodes(64), forcing("Ring")}), measured_at) ==
        about(390));
  const Scenario direct = load_scenario("dgx-b200", {on_nodes(64), forcing("CollNetDirect")});
  CHECK(published_busbw(with_sharp_set(direct, true), measured_at) == about(545));
}

TEST_CASE("regression: Tree reads twice the NIC's rate on two nodes, and not from four up", "[regression]") {
  const auto tree_busbw = [](int nodes) {
    const Override one_nic{"/job/env/NCCL_IB_HCA", "=mlx5_0", "one NIC"};
    return published_busbw(load_scenario("dgx-h100", {on_nodes(nodes), forcing("Tree"), one_nic}));
  };
  const double line_rate = Bandwidth::from_gbits(400).gbytes();
  CHECK(tree_busbw(2) == about(92));
  CHECK(tree_busbw(4) < 1.1 * line_rate);
  CHECK(tree_busbw(8) < 1.1 * line_rate);
}

TEST_CASE("regression: an NVL72 rack reaches the 835 GB/s that were measured", "[regression]") {
  CHECK(published_busbw(load_scenario("gb200-nvl72", {on_nodes(18)})) == about(835));
}

TEST_CASE("regression: alltoall nears one NIC's rate, and falls on an oversubscribed spine", "[regression]") {
  Scenario scenario = load_scenario("dgx-h100", {on_nodes(32)});
  scenario.job.collective = Collective::AllToAll;
  scenario.fabric.nodes_per_leaf = 8;
  const double full_spine = published_busbw(scenario);
  CHECK(full_spine == about(Bandwidth::from_gbits(400).gbytes()));
  scenario.fabric.oversubscription = 2;
  CHECK(published_busbw(scenario) < 0.8 * full_spine);
}

TEST_CASE("regression: one NIC at half speed that NCCL cannot see halves the whole ring", "[regression]") {
  Scenario scenario = example("a100_hgx_4nodes", {on_nodes(16), forcing("Ring")});
  const double healthy = published_busbw(scenario);
  scenario.faults.push_back({.node = 3, .device = "nic2", .slowdown = 2});
  CHECK(published_busbw(scenario) == about(healthy / 2));
}
