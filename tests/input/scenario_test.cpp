#include <fmt/format.h>

#include <random>

#include "input/node/nvlink_layout.hpp"
#include "input/parts/catalogue.hpp"
#include "input/scenario/load.hpp"
#include "input/scenario/reader.hpp"
#include "spec/validate.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

const std::string kEverything = "tests/input/topologies/everything.json";

/// A preset changed by "POINTER=VALUE" settings.
Scenario preset_with(const std::string& name, const std::vector<std::string>& settings) {
  std::vector<Override> overrides;
  for (const auto& setting : settings) {
    const auto equals = setting.find('=');
    overrides.push_back(
        {setting.substr(0, equals), setting.substr(equals + 1), "--set " + setting.substr(0, equals)});
  }
  return parse_scenario(R"({"node": {"preset": ")" + name + "\"}}", overrides);
}

void check_reads_back(const Scenario& scenario) {
  const std::string json = scenario_to_json(scenario);
  const Scenario back = parse_scenario(json);
  INFO(json);
  CHECK(back.node == scenario.node);
  CHECK(back.advertised == scenario.advertised);
  CHECK(back.faults == scenario.faults);
  CHECK(scenario_to_json(back) == json);
}

}  // namespace

TEST_CASE("every key of a scenario arrives") {
  const Scenario scenario = load_scenario(kEverything);
  const NodeSpec& node = scenario.node;
  CHECK(node.gpu.name == "h100-cut");
  CHECK(node.gpu.memory == kGiB * 64);
  CHECK(node.gpu.sm == 90);
  CHECK(node.cpu.family == "intel-emerald-rapids");
  CHECK(node.sockets[0][0].number == 1);
  CHECK(node.sockets[0][1].children[0].link == Uplink{4, 8});
  CHECK(node.sockets[1][0].bus_id == "0000:b1:00.0");
  const auto ports = net_ports(node);
  CHECK((ports[1].name == "mlx5_1" && ports[1].speed.gbits() == 400 && ports[1].port == 1));
  CHECK((ports[2].name == "ib7" && ports[2].speed.gbits() == 100 && ports[2].port == 2));
  CHECK(scenario.fabric.oversubscription == 1.5);
  CHECK(scenario.fabric.layout == FabricSpec::Layout::TopOfRack);
  CHECK(scenario.faults[0] == Fault{.node = 3, .device = "nic2", .slowdown = 2});
  CHECK(scenario.faults[1].device == "gpu1");
  CHECK(scenario.job.devices == std::vector{2, 0, 1});
  CHECK(scenario.job.dtype.name == "bfloat16");
  CHECK(std::get<std::vector<Bytes>>(scenario.job.sizes) == std::vector{Bytes(1000), kMiB});
  CHECK(scenario.job.env.at("NCCL_CROSS_NIC") == "1");
  CHECK(scenario.job.nccl.minor == 21);
  check_reads_back(scenario);
}

TEST_CASE("an advertised node takes what it leaves open from the wired one") {
  const Scenario scenario = load_scenario(kEverything);
  const NodeSpec shown = scenario.advertised.value_or(NodeSpec());
  CHECK(shown.gpu == scenario.node.gpu);
  CHECK(shown.nvlinks == scenario.node.nvlinks);
  REQUIRE(net_ports(shown).size() == 2);
  CHECK(net_ports(shown)[1].name == "ib7");
  CHECK(net_ports(shown)[1].speed.gbits() == 100);
}

TEST_CASE("presets are complete, and use all NVLinks of their part") {
  for (const auto& name : preset_names()) {
    const Scenario scenario = load_scenario(name);
    INFO(name);
    CHECK(scenario.notes.warnings.empty());
    CHECK(scenario.notes.assumptions.size() == 1);
    CHECK(scenario.notes.has("default-release"));
    for (const int gpu : scenario.job.devices)
      CHECK(nvlinks_of(scenario.node.nvlinks, gpu) == scenario.node.gpu.nvlinks);
    check_reads_back(scenario);
  }
  CHECK(load_scenario("GB200-NVL72").nodes == 18);
  CHECK(load_scenario("gh200-quad").node.nvlinks.front() == NvlinkBundle{0, 1, 6});
  CHECK(find_gpu("NVIDIA GeForce RTX 4090")->part.memory == Bytes(25386352640));
}

TEST_CASE("an untidy file reads as the clean one") {
  const Scenario clean = parse_scenario(R"({"node": {"gpu": "l40s", "pcie": "gen4x8", "nic_speed": "200Gb/s",
      "sockets": [["gpu0", "nic0"]]}, "nodes": 2, "fabric": {"kind": "roce"},
      "job": {"collective": "all_gather", "nccl": "2.20", "env": {"NCCL_P2P_DISABLE": "1"}}})");
  const Scenario untidy = parse_scenario(
      "\xEF\xBB\xBF// a comment\r\n"
      R"({"Node": {"GPU": "NVIDIA L40S", "PCIe": "Gen4 x8",
      "nic_speed": "200 Gbps", /* here too */ "sockets": [["GPU0", "NIC0"]]}, "nodes": "2", "fabric": {"kind": "RoCE"},
      "advertised": null, "job": {"collective": "AllGather", "nccl": 2.20, "env": {"nccl_p2p_disable": true}}})");
  CHECK(scenario_to_json(untidy) == scenario_to_json(clean));
}

TEST_CASE("GPU numbers may be spelt as other programs write them") {
  const Scenario scenario = preset_with(
      "dgx-1v",
      {"/job/devices=[2.0, \"1\"]", R"(/node/nvlink={"kind": "custom", "bundles": [["2", "1", 4.0]]})"});
  CHECK(scenario.job.devices == std::vector{2, 1});
  CHECK(scenario.node.nvlinks == std::vector{NvlinkBundle{1, 2, 4}});
  CHECK_THROWS_WITH(
      parse_scenario(R"({"node": {"gpu": "a40", "nvlink": {"links": 4}, "sockets": [["gpu0"]]}})"),
      ContainsSubstring("needs a \"kind\""));
}

TEST_CASE("overrides reach into presets and short forms") {
  CHECK(preset_with("dgx-a100", {"/node/gpu=a800-sxm4-80gb"}).node.nvlinks[0].count == 8);
  CHECK(preset_with("dgx-a100", {"/node/gpu=h800", "/node/gpu/nvlinks=4"}).node.nvlinks[0].count == 4);
  const NodeSpec node =
      preset_with("dgx-1v", {"/node/sockets/0/1/switch/0/link=gen3x4", "/node/pcie=gen4x16"}).node;
  CHECK(node.sockets[0][1].children[0].link == Uplink{3, 4});
  CHECK(node.sockets[0][1].children[1].link == Uplink{4, 16});
  const Job job = preset_with("dgx-1v", {"/job/sizes=[8, 16]", "/job/sizes/max=1M", "/job/devices=3,1"}).job;
  CHECK(std::get<SizeRange>(job.sizes).max == kMiB);
  CHECK(job.devices == std::vector{3, 1});
  CHECK(preset_with("dgx-1v", {R"(/faults/-={"gdr": false})", "/faults/1/acs=true"}).faults.size() == 2);
}

TEST_CASE("CUDA_VISIBLE_DEVICES selects and renumbers GPUs") {
  const std::string visible = "/job/env/CUDA_VISIBLE_DEVICES=6,4,5";
  CHECK(preset_with("dgx-1v", {visible}).job.devices == std::vector{6, 4, 5});
  CHECK(preset_with("dgx-1v", {visible}).job.env.empty());
  CHECK(preset_with("dgx-1v", {visible, "/job/devices=[2, 0]"}).job.devices == std::vector{5, 6});
  CHECK(preset_with("dgx-1v", {visible, "/job/devices=[3, 4, 5]"}).job.devices == std::vector{4, 5});
}

TEST_CASE("a bad value is refused with its place and what is allowed") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"/nodes=0", "--set /nodes: expected a whole number from 1 to"},
      {"/nodes=2.5", "whole number"},
      {"/nodes=1e30", "whole number"},
      {"/nodes=500000", "1 to 1048576 GPUs"},
      {"/version=2", "needs a newer collsim"},
      {"/fabirc={}", "did you mean \"fabric\""},
      {"/fabric/oversubscription=NaN", "from 1 to 1000"},
      {"/node/gpu=h100-smx5-80gb", "did you mean \"h100-sxm5-80gb\""},
      {"/node/gpu=l40s", "l40s has none"},
      {"/node/pcie=gen4x3", "is not a link"},
      {"/node/nic_speed=200", "not a clear rate"},
      {R"(/node/sockets=[["gpu0", "GPU0"]])", "/0/1: gpu0 appears twice"},
      {R"(/node/sockets=[[{"swtich": []}]])", "did you mean \"switch\""},
      {R"(/node/sockets=[["nic0"]])", "no GPU"},
      {R"(/node/nvlink={"kind": "bridge", "groups": [[0, 9]]})", "gpu9, which the node does not have"},
      {"/job/devices=0,9", "gpu9 does not exist"},
      {"/job/devices=[1, 1]", "listed twice"},
      {"/job/sizes=[-8]", "out of range"},
      {R"(/job/sizes={"min": "1G", "max": 8})", "is above max"},
      {R"(/job/sizes={"step": 1})", "above the limit of 10000"},
      {"/job/nccl=3.1", "not a version of NCCL 2"},
      {"/job/root=8", "ranks 0 to 7"},
      {R"(/faults=[{"node": 1, "gdr": false}])", "/0/node: node 1 does not exist"},
      {R"(/faults=[{"device": "nic8", "down": true}])", "unknown device \"nic8\""},
      {R"(/faults=[{"device": "sw0", "down": true}])", "the job uses gpu0"},
      {R"(/faults=[{"device": "gpu0", "nvlinks": 19}])", "from 0 to 18"},
      {R"(/faults=[{"slowdown": 2}])", "needs a \"device\""},
      {R"(/advertised={"sockets": [["gpu0", "nic9"]]})", "nic9 is advertised"},
  };
  for (const auto& refusal : cases) {
    CHECK_THROWS_WITH(preset_with("dgx-h100", {refusal.first}), ContainsSubstring(refusal.second));
  }
}

TEST_CASE("broken JSON is refused with its line or pointer") {
  CHECK_THROWS_WITH(parse_scenario("{\n\"nodes\": 2,\n}"), ContainsSubstring("scenario:3: not valid JSON"));
  CHECK_THROWS_WITH(parse_scenario(R"({"job": {"root": 1, "ROOT": 2}})"),
                    ContainsSubstring("/job: the key \"ROOT\" appears twice"));
  CHECK_THROWS_WITH(parse_scenario(R"({"nodes": 1e999})"), ContainsSubstring("overflow"));
  CHECK_THROWS_WITH(parse_scenario(std::string(100000, '[')),
                    ContainsSubstring("deeper than the limit of 64"));
  CHECK_THROWS_WITH(parse_scenario("{}"), ContainsSubstring("\"node\" is required"));
  CHECK_THROWS_WITH(load_scenario("dgx-h10"), ContainsSubstring("did you mean \"dgx-h100\""));
}

TEST_CASE("several nodes need a NIC, unless NVLink joins them") {
  const auto json =
      JsonValue::parse(R"({"node": {"gpu": "gb200", "nvlink": {"kind": "nvswitch", "domain_nodes": 2},
      "sockets": [["gpu0"]]}, "nodes": 3})",
                       "a.json");
  CHECK_THROWS_WITH(read_scenario(json, "."),
                    ContainsSubstring("a.json: /nodes: a job on 3 nodes needs a NIC"));
  Scenario scenario = read_scenario(json, ".", {}, CrossCheck::Later);
  scenario.nodes = 2;
  CHECK_NOTHROW(validate(scenario));
}

TEST_CASE("a node may build on another scenario, but not in a cycle") {
  ScratchFolder folder;
  folder.write("base.json", R"({"node": {"preset": "dgx-2", "nic_speed": "50Gb/s"}})");
  const Scenario scenario =
      load_scenario(folder.write("top.json", R"({"node": {"file": "base.json", "p2p": false}})"));
  CHECK(net_ports(scenario.node).at(7).speed.gbits() == 50);
  CHECK_FALSE(scenario.node.p2p);
  folder.write("a.json", R"({"node": {"file": "./b.json"}})");
  CHECK_THROWS_WITH(load_scenario(folder.write("b.json", R"({"node": {"file": "a.json"}})")),
                    ContainsSubstring("cycle"));
}

TEST_CASE("random nodes read back from their export") {
  std::mt19937 random(1);
  const auto pick = [&](const std::vector<std::string>& choices) {
    return choices[random() % choices.size()];
  };
  for (int round = 0; round < 50; ++round) {
    std::string items = R"("gpu0")";
    const int gpus = 2 + static_cast<int>(random() % 6);
    for (int i = 1; i < gpus; ++i) {
      items +=
          fmt::format(R"(, {{"device": "gpu{0}", "link": "{1}"}}, {{"device": "nic{0}", "speed": "{2}"}})", i,
                      pick({"gen3x8", "gen5x16"}), pick({"56Gb/s", "12.3GB/s", "400Gb/s"}));
      if (random() % 2 == 0) items.insert(0, R"({"switch": [)").append("]}");
    }
    check_reads_back(parse_scenario(fmt::format(
        R"({{"node": {{"gpu": "{}", "nvlink": {{"kind": "{}"}}, "sockets": [[{}]]}}}})",
        pick({"v100-sxm2-16gb", "v100-sxm3-32gb"}), pick({"none", "mesh", "nvswitch", "cube-mesh"}), items)));
  }
}
