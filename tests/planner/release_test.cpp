// Rules of single releases and of plugins. tests/released/plans holds whole plans of NCCL's own.
#include "planner/releases/release.hpp"
#include "planner/releases/defects.hpp"
#include "planner/tuning/tuner_row.hpp"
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

  Scenario own =
      preset_on("aws-p5", 4, {{"NCCL_ALGO", "NVLSTree"}, {"NCCL_NVLSTREE_MAX_CHUNKSIZE", "65536"}});
  CHECK(choose(plan_for(own), Collective::AllReduce, kGiB * 8).chunk == kKiB * 64);
  own.fabric.kind = FabricSpec::Kind::Roce;
  CHECK(plan_for(own).net_devices.size() == 32);
}

TEST_CASE("AWS's tuner chooses from three nodes on, among what NCCL allows") {
  using enum Algorithm;
  const auto chosen = [](const Scenario& scenario, Bytes size) {
    const Choice choice = choose(plan_for(scenario), Collective::AllReduce, size);
    return std::pair(choice.algorithm, choice.protocol);
  };
  const Scenario p5 = preset_on("aws-p5", 8);
  CHECK(chosen(p5, Bytes(8)) == std::pair(Tree, Protocol::LL128));
  CHECK(chosen(p5, kMiB * 112) == std::pair(Tree, Protocol::LL128));
  CHECK(chosen(p5, kMiB * 113) == std::pair(Ring, Protocol::LL128));
  CHECK(chosen(p5, kGiB * 4) == std::pair(Ring, Protocol::Simple));
  CHECK(chosen(preset_on("aws-p5", 64), kGiB) == std::pair(NVLSTree, Protocol::Simple));
  CHECK(mentions(plan_for(p5).notes.assumptions, "tuner for p5"));

  Scenario old = p5;
  old.job.nccl.minor = 20;
  for (const Scenario& untuned :
       {old, preset_on("aws-p5", 2), preset_on("aws-p5", 8, {{"NCCL_PROTO", "^LL128"}}),
        preset_on("aws-p5", 8, {{"NCCL_TUNER_PLUGIN", "none"}}),
        preset_on("aws-p5", 8, {{"NCCL_TUNER_PLUGIN", "/opt/ofi/libprofiles.so"}}),
        preset_on("aws-p5", 8, {{"OFI_NCCL_FORCE_NUM_RAILS", "4"}}),
        preset_on("aws-p5", 8, {{"OFI_NCCL_TUNER_TYPE", "Internal"}})}) {
    CHECK(chosen(untuned, Bytes(8)).second == Protocol::LL);
    CHECK_FALSE(mentions(plan_for(untuned).notes.warnings, "no effect"));
  }
  CHECK(
      chosen(preset_on("aws-p5", 8, {{"NCCL_TUNER_PLUGIN", "/lib/libnccl-ofi-tuner.so"}}), Bytes(8)).second ==
      Protocol::LL128);
  CHECK(mentions(plan_for(preset_on("aws-p5", 8, {{"OFI_NCCL_TUNER_TYPE", "Model"}})).notes.warnings,
                 "OFI_NCCL_TUNER_TYPE is not modelled"));
}

TEST_CASE("a row of a tuner's file does not get the chunks of AWS's tuner") {
  Scenario p5en = preset_on("dgx-h100", 8);
  p5en.fabric.kind = FabricSpec::Kind::Efa;
  p5en.job.devices = {0};
  Scenario untuned = p5en;
  untuned.job.env["OFI_NCCL_TUNER_TYPE"] = "Internal";
  const auto row_chunk = [](const Scenario& scenario) {
    const TunedCall call{kGiB, {Algorithm::Tree, Protocol::LL128}};
    return choose_tuned(plan_in_release(scenario, 30), Collective::AllReduce, call, {}).chunk;
  };
  CHECK(row_chunk(p5en) == row_chunk(untuned));
  p5en.job.env = {{"NCCL_ALGO", "Tree"}, {"NCCL_PROTO", "LL128"}};
  CHECK(choose(plan_in_release(p5en, 30), Collective::AllReduce, kGiB).chunk < row_chunk(untuned));
}

TEST_CASE("2.20 stops doubling sixteen channels") {
  const Scenario scenario = preset_on("dgx-h100", 2, {{"NCCL_CROSS_NIC", "1"}, {"NCCL_NVLS_ENABLE", "0"}});
  CHECK(plan_in_release(scenario, 19).coll_channels == 32);
  CHECK(plan_in_release(scenario, 20).coll_channels == 16);
}

TEST_CASE("from 2.26 a GPU on C2C is flushed if it shares a PCIe switch with its NIC") {
  const Scenario racks = preset_on("gb300-nvl72", 36, {{"NCCL_NET_GDR_C2C", "1"}});
  CHECK_FALSE(plan_in_release(racks, 25).flushes_beside_c2c);
  CHECK(plan_in_release(racks, 26).flushes_beside_c2c);
  CHECK_FALSE(plan_of({kTray, 36}).flushes_beside_c2c);
  CHECK_FALSE(plan_for(preset_on("dgx-b300", 2)).flushes_beside_c2c);
}

TEST_CASE("2.31 rates the sockets' link by AMD's generation") {
  const auto across = [](const std::string& cpu, int minor) {
    return ring_gbytes(plan_of({R"({"gpu": "h200", "pcie": "gen5x16", "nic_speed": "400Gb/s",
        "sockets": [["gpu0"], ["nic0"]], "cpu": ")" +
                                    cpu + R"("})",
                                3,
                                {},
                                "",
                                minor}));
  };
  // As NCCL 2.30.7 and 2.31.2 log them.
  CHECK(across("amd-turin", 30) == 15);
  CHECK(across("amd-rome", 31) == 15);
  CHECK(across("amd-genoa", 31) == 24);
  CHECK(across("amd-turin", 31) == 30);
}

TEST_CASE("2.31 rates PAT by its NICs, and 2.32 gives it fewer channels at small sizes") {
  constexpr const char* kOne = R"({"gpu": "h200", "cpu": "intel-sapphire-rapids", "pcie": "gen5x16",
      "nic_speed": "400Gb/s", "sockets": [[{"switch": ["gpu0", "nic0"]}]]})";
  const auto gather = [&](int nodes, int minor, Bytes size) {
    return choose(plan_of({kOne, nodes, {}, "", minor}), Collective::AllGather, size);
  };
  // As NCCL 2.31.2 and 2.32.7 log them.
  CHECK(gather(2, 30, kMiB).algorithm == Algorithm::PAT);
  CHECK(gather(2, 31, kMiB).algorithm == Algorithm::Ring);
  CHECK(gather(8, 31, kKiB * 128).channels == 4);
  CHECK(gather(8, 32, kKiB * 128).channels == 2);
}

TEST_CASE("NCCL_P2P_PXN_LEVEL says when a send goes through another GPU") {
  // GPUs 0 and 1 are both near nic1, and GPU 4 is on the other socket.
  const auto sent = [](const char* level, Rank from) {
    const Plan plan = plan_of({kA100, 2, {{"NCCL_P2P_PXN_LEVEL", level}}});
    const NetEnd end = connection(plan, Algorithm::P2P, 0, from, 9).send;
    return std::pair(plan.net_devices[end.device].ports.front(), end.buffer_rank);
  };
  CHECK(sent("0", 4) == std::pair(4, 4));
  CHECK(sent("1", 4) == std::pair(1, 1));
  CHECK(sent("1", 0) == std::pair(1, 0));
  CHECK(sent("2", 0) == std::pair(1, 1));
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
