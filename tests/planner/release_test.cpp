// Rules of single releases and of plugins. tests/released/plans holds whole plans of NCCL's own.
#include "planner/releases/release.hpp"
#include "planner/releases/defects.hpp"
#include "tests/planner/fixtures.hpp"

namespace collsim::detail {
namespace {

using namespace fixtures;

Plan plan_in_release(Scenario scenario, int minor) {
  scenario.job.nccl.minor = minor;
  return plan_for(scenario);
}

Scenario preset_on(const std::string& name, int nodes, std::map<std::string, std::string> env = {}) {
  Scenario scenario = load_scenario(name);
  scenario.nodes = nodes;
  scenario.job.env = std::move(env);
  return scenario;
}

bool can_run(const Plan& plan, Collective collective, Algorithm algorithm, const DataType& dtype = {}) {
  return std::ranges::count(candidates(plan, collective, kGiB, dtype), algorithm, &Choice::algorithm) > 0;
}

TEST_CASE("only 2.22 to 2.27 give the rings as many channels as NVLS has") {
  const Scenario scenario = preset_on("dgx-h100", 1, {{"NCCL_MAX_NCHANNELS", "4"}, {"NCCL_ALGO", "Ring"}});
  const std::map<int, std::pair<int, int>> logged_and_used = {
      {19, {4, 4}}, {21, {16, 4}}, {22, {16, 16}}, {27, {16, 16}}, {28, {4, 4}}};
  for (const auto& [minor, channels] : logged_and_used) {
    const Plan plan = plan_in_release(scenario, minor);
    CHECK(std::pair(plan.coll_channels, choose(plan, Collective::AllReduce, kGiB).channels) == channels);
  }
}

TEST_CASE("NVLS reaches further with each release") {
  const auto sharp = [](int minor) {
    return plan_of({kH100, 2, {{"NCCL_COLLNET_ENABLE", "1"}}, kSharpFabric, minor});
  };
  CHECK(can_run(plan_of({kH100, 1, {}, "", 17}), Collective::AllReduce, Algorithm::NVLS));
  CHECK_FALSE(can_run(sharp(17), Collective::AllReduce, Algorithm::NVLSTree));
  CHECK(can_run(sharp(18), Collective::AllReduce, Algorithm::NVLSTree));
  CHECK_FALSE(can_run(sharp(26), Collective::AllGather, Algorithm::NVLS));
  CHECK(can_run(sharp(27), Collective::AllGather, Algorithm::NVLS));
}

TEST_CASE("later releases fuse more ports of a card") {
  constexpr const char* kEightPorts = R"({"gpu": "h100-pcie", "nic_speed": "50Gb/s", "sockets":
      [["gpu0", {"card": ["nic0", "nic1", "nic2", "nic3", "nic4", "nic5", "nic6", "nic7"]}]]})";
  for (const auto& [minor, devices] : std::map<int, std::size_t>{{19, 8}, {23, 4}, {24, 2}, {30, 1}})
    CHECK(plan_of({kEightPorts, 2, {}, "", minor}).net_devices.size() == devices);
}

TEST_CASE("SHARP moves 8-bit floats but does not sum them") {
  const DataType fp8{"f8e4m3", Bytes(1)};
  Scenario scenario = System{kH100, 4, {{"NCCL_COLLNET_ENABLE", "1"}}, kSharpFabric}.scenario();
  scenario.job.dtype = fp8;
  const Plan plan = plan_for(scenario);
  CHECK(plan.notes.has("sharp-unused"));
  CHECK_FALSE(can_run(plan, Collective::AllReduce, Algorithm::CollNetChain, fp8));
  CHECK(can_run(plan, Collective::AllGather, Algorithm::CollNetDirect, fp8));
  scenario.job.dtype = {"bfloat16", Bytes(2)};
  CHECK(plan_for(scenario).notes.has("sharp-data-type"));
}

TEST_CASE("AWS's plugin makes one device of a GPU's four, and its settings yield to the user's") {
  const Plan plan = plan_for(preset_on("aws-p5", 4, {{"NCCL_ALGO", "NVLSTree"}}));
  REQUIRE(plan.net_devices.size() == 8);
  CHECK(plan.net_devices[1].ports == std::vector{4, 5, 6, 7});
  CHECK(ring_gbytes(plan) >= 8 * 45);
  CHECK(choose(plan, Collective::AllReduce, kGiB * 8).chunk == kKiB * 512);
  CHECK(mentions(plan.notes.assumptions, "75 us"));
  CHECK(plan.notes.has("tuner-not-modelled"));

  Scenario own =
      preset_on("aws-p5", 4, {{"NCCL_ALGO", "NVLSTree"}, {"NCCL_NVLSTREE_MAX_CHUNKSIZE", "65536"}});
  CHECK(choose(plan_for(own), Collective::AllReduce, kGiB * 8).chunk == kKiB * 64);
  own.fabric.kind = FabricSpec::Kind::Roce;
  CHECK(plan_for(own).net_devices.size() == 32);
}

TEST_CASE("sendrecv keeps its channels at scale before 2.20 and from 2.30") {
  Scenario scenario = preset_on("dgx-h100", 10);
  scenario.job.collective = Collective::SendRecv;
  for (const auto& [minor, channels] : std::map<int, int>{{19, 2}, {20, 1}, {29, 1}, {30, 4}}) {
    const Plan plan = plan_in_release(scenario, minor);
    CHECK(plan.p2p_channels_per_peer == channels);
    CHECK(plan.notes.has("release-one-channel-per-peer") == (channels == 1));
  }
  scenario.job.collective = Collective::AllToAll;
  CHECK(plan_in_release(scenario, 30).p2p_channels_per_peer == 1);
}

TEST_CASE("each known defect goes with its way round and with the release that mends it") {
  Scenario sends = preset_on("gh200-quad", 8);
  sends.job.collective = Collective::SendRecv;
  const std::map<std::string, Scenario> meeting = {
      {"release-nvlstree-chunks-on-efa", preset_on("aws-p5", 8, {{"NCCL_ALGO", "NVLSTree"}})},
      {"release-one-channel-per-peer", sends},
      {"release-tree-search-bug", System{kMesh, 2}.scenario()},
      {"release-nvlstree-on-b300", preset_on("dgx-b300", 4, {{"NCCL_ALGO", "NVLSTree"}})}};
  REQUIRE(known_defects().size() == meeting.size());
  for (const Defect& defect : known_defects()) {
    INFO(defect.code);
    Scenario scenario = meeting.at(defect.code);
    CHECK(plan_in_release(scenario, defect.since.minor).notes.has(defect.code));
    CHECK_FALSE(plan_in_release(scenario, defect.since.minor - 1).notes.has(defect.code));
    CHECK_FALSE(plan_in_release(scenario, defect.mended.minor).notes.has(defect.code));
    for (const auto& [name, value] : defect.way_round) scenario.job.env[name] = value;
    CHECK_FALSE(plan_in_release(scenario, defect.since.minor).notes.has(defect.code));
  }
}

}  // namespace
}  // namespace collsim::detail
