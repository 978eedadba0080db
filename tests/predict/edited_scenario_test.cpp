// Values that no file may hold, but that a program may set.
#include <functional>

#include "input/scenario/load.hpp"
#include "predict/simulator.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;

namespace {

/// Of a large AllReduce on two nodes.
Duration time_after(const std::function<void(Scenario&)>& edit) {
  static const Scenario usual = parse_scenario(R"({"nodes": 2, "node": {
      "gpu": "b200", "cpu": "amd-genoa", "nvlink": {"kind": "nvswitch"}, "pcie": "gen3x16", "nic_speed": "400Gb/s",
      "sockets": [[{"switch": ["gpu0", "nic0", "gpu1"], "name": "sw", "bus_id": "0000:3b:00.0"}]]},
      "job": {"nccl": "2.999", "env": {"NCCL_MIN_NCHANNELS": "16"}}})");
  Scenario scenario = usual;
  edit(scenario);
  return Simulator(scenario).run({Collective::AllReduce, kGiB}).time;
}

Duration unedited_time() {
  return time_after([](Scenario&) {});
}

}  // namespace

TEST_CASE("a generation or version from the future is modelled as the newest") {
  CHECK(time_after([](Scenario& s) { s.node.gpu.nvlink_generation = 6; }) == unedited_time());
  CHECK(time_after([](Scenario& s) { s.node.gpu.sm = 250; }) == unedited_time());
  CHECK(time_after([](Scenario& s) { s.job.nccl = {3, 0}; }) == unedited_time());
}

TEST_CASE("what an operation does not use may be unusual") {
  CHECK(time_after([](Scenario& s) { s.job.sizes = SizeRange{.min = kGiB * 16}; }) == unedited_time());
  CHECK(time_after([](Scenario& s) { s.node.gpu.c2c_rate = {}; }) == unedited_time());
  CHECK(time_after([](Scenario& s) { s.node.gpu.memory = kGiB * 2; }) == unedited_time());
}

TEST_CASE("hardware may be better than any that is built") {
  const auto pcie7 = [](Scenario& s) { for_each_item(s.node, [](Item& item) { item.link.generation = 7; }); };
  CHECK(time_after(pcie7) < unedited_time() * 0.5);
  // PCIe 3 would hide a faster NIC.
  const auto faster_nic = [&](Scenario& s) {
    pcie7(s);
    s.faults = {{.device = "nic0", .slowdown = 0.5}};
  };
  CHECK(time_after(faster_nic) < time_after(pcie7) * 0.75);
  const auto with_spine = [](double oversubscription) {
    return time_after([&](Scenario& s) {
      s.fabric.nodes_per_leaf = 1;
      s.fabric.oversubscription = oversubscription;
    });
  };
  CHECK(with_spine(0.5) <= with_spine(1));
}

TEST_CASE("a copied switch needs new device numbers, but no new names") {
  const auto copy_switch = [](Scenario& s) {
    Item copy = s.node.sockets[0][0];
    copy.children = {copy.children[0], copy.children[1]};
    copy.children[0].number = 2;
    copy.children[1].ports[0].number = 1;
    s.node.sockets[0].push_back(copy);
    s.node.nvlinks.push_back({.gpu = 2, .count = 18});
    s.job.devices = {0, 2};
  };
  CHECK(time_after(copy_switch) < unedited_time() * 0.75);
}
