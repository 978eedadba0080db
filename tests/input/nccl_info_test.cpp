#include <array>

#include "input/nccl_log/info_log.hpp"
#include "input/nccl_log/observed.hpp"
#include "tests/input/imported_text.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

std::string graph_log(const Replacements& edits = {}) {
  return replaced(read_text_file("tests/input/topologies/graph.log"), edits);
}

Observations observed_in(const std::string& text) {
  return observe(std::array{parse_info_log(text, "job.log")});
}

}  // namespace

TEST_CASE("graph log: the tree gives the node, and the messages the job") {
  const Scenario scenario = imported(graph_log());
  const NodeSpec& node = scenario.node;
  CHECK(node.gpu.sm == 80);
  CHECK(scenario.notes.has("gpu-model-guessed"));
  CHECK(node.cpu.name == "amd-rome");
  CHECK(node.nvlinks == std::vector{NvlinkBundle{0, 1, 12}});
  REQUIRE(node.sockets.size() == 2);
  CHECK(node.sockets[0].at(0).children.at(1).link == Uplink{4, 16});
  CHECK(node.sockets[1].at(0).link == Uplink{3, 8});
  CHECK(net_ports(node).at(0).name == "mlx5_3");
  CHECK(net_ports(node).at(0).speed.gbits() == 200);
  CHECK(scenario.fabric.kind == FabricSpec::Kind::Roce);
  CHECK(scenario.nodes == 2);
  CHECK(scenario.job.nccl.minor == 21);
  CHECK(scenario.job.env == std::map<std::string, std::string>{{"NCCL_MAX_NCHANNELS", "8"}});
  CHECK(parse_scenario(scenario_to_json(scenario)).node == node);
}

TEST_CASE("graph log: keys and flags override what it shows") {
  const Scenario scenario =
      parse_scenario(R"({"node": {"file": "tests/input/topologies/graph.log"}, "nodes": 3})",
                     {{"/job/env/NCCL_MAX_NCHANNELS", "4", "--env"}, {"/node/gpu", "h100-nvl", "--gpu"}});
  CHECK(scenario.nodes == 3);
  CHECK(scenario.job.nccl.minor == 21);
  CHECK(scenario.job.env.at("NCCL_MAX_NCHANNELS") == "4");
  CHECK(scenario.notes.warnings.empty());
}

TEST_CASE("graph log: releases, launchers and torn lines give the same node") {
  const NodeSpec node = imported(graph_log()).node;
  const Replacements edits = GENERATE(values<Replacements>(
      {{{"\n", "\r\n"}},
       {{"left:", "[1,0]<stdout>:left:"}, {"right:", "12:00:01 [rank2] 1: right:"}},
       {{"] NCCL INFO", "] ncclTopoPrint:612 NCCL INFO"}},
       {{"/0-", "/"}, {"maxBw", "maxWidth"}, {" bw ", " speed "}, {"[240.0]", "[264.0]"}},
       {{"(a1/", "(0/a1/"}},
       {{"GPU/0-3000 (0)\n", "GPU/0-3000 (0\n"}}}));
  CHECK(imported("$ torchrun train.py\n" + graph_log(edits) + "Done + more\n").node == node);
}

TEST_CASE("graph log: 2.30's devices, in a rack of Grace hosts") {
  const Scenario scenario = imported(R"(=== System : maxBw 721.8 totalBw 721.8 ===
CPU/0-0 (3/-1/-1)
+ C2C[447.1] - DEV/0-801000
+ PCI[0.2] - DEV/0-801000 (10de294110de2046)
             + LOC[5000.0] - GPU/0-801000
             + NVL[721.8] - NVS/0-0
             + C2C[447.1] - CPU/0-0
CPU/1-0 (3/-1/-1)
+ PCI[0.2] - DEV/1-801000 (10de294110de2046)
             + LOC[5000.0] - GPU/1-801000
             + NVL[721.8] - NVS/0-0
             + C2C[447.1] - CPU/1-0
==========================================
)");
  CHECK(scenario.node.gpu.name == "gb200");
  CHECK(scenario.node.sockets.at(0).at(0).link.c2c);
  CHECK(scenario.node.nvlinks == std::vector{NvlinkBundle{0, NvlinkBundle::kSwitch, 18}});
  CHECK(scenario.node.domain_nodes == 18);
  CHECK(scenario.nodes == 2);
}

TEST_CASE("graph log: rank order, GPUDirect RDMA and unequal hosts are read") {
  CHECK(imported(graph_log({{"3000 (0)", "3000 (1)"}, {"81000 (1)", "81000 (0)"}})).job.devices ==
        std::vector{1, 0});
  CHECK_FALSE(imported(graph_log({{"/GDRDMA", ""}, {"24.0/PIX", "24.0/PHB"}})).node.gdr);
  CHECK(imported(graph_log({{"PCI[24.0] - GPU/0-3000 (2)", "PCI[12.0] - GPU/0-3000 (2)"}}))
            .notes.has("hosts-differ"));
}

TEST_CASE("graph log: what cannot be used is refused with its cause") {
  CHECK_THROWS_WITH(imported(graph_log({{"=== System", ""}})), ContainsSubstring("NCCL_DEBUG_SUBSYS"));
  CHECK_THROWS_WITH(imported(graph_log().substr(0, graph_log().find("+ SYS"))),
                    ContainsSubstring("saved:12: the tree that starts here is cut off"));
  CHECK_THROWS_WITH(imported(graph_log({{"              ", ""}})), ContainsSubstring("lost its indentation"));
  CHECK_THROWS_WITH(imported(graph_log({{"NCCL version", "RCCL version"}})), ContainsSubstring("RCCL"));
  CHECK_THROWS_WITH(imported(graph_log({{"NVL[", "XGMI["}})), ContainsSubstring("AMD"));
}

TEST_CASE("info log: facts are kept for the job and for each host") {
  const Observations seen =
      observed_in(graph_log({{"2[0] [receive] via NET/IB/0/GDRDMA", "2[0] [receive] via NET/IB/0"}}) +
                  "leChannel 0ft:10:12 [0] NCCL INFO Connected all rings\n"
                  "left:10:13 [0] NCCL INFO 32 coll channels, 32 p2p channels\n"
                  "left:10:13 [0] NCCL INFO comm 0x2 rank 0 nranks 2 cudaDev 0 - Init COMPLETE\n");
  CHECK(seen.job.nccl == "2.21.5");
  CHECK(seen.job.ranks == 4);
  CHECK(seen.job.coll_channels == 2);
  CHECK(seen.job.network == "IB");
  CHECK(seen.job.gdr() == "partial");
  REQUIRE(seen.hosts.size() == 2);
  CHECK(seen.hosts.at("left").gdr() == "all");
  CHECK(seen.hosts.at("right").gdr() == "none");
}

TEST_CASE("info log: what it does not show stays unknown") {
  const Observed one_node = observed_in("a:1:2 [0] NCCL INFO Using network Socket\n").job;
  CHECK(one_node.network == "Socket");
  CHECK_FALSE(one_node.gdr());
  CHECK_FALSE(one_node.ranks);
  CHECK_FALSE(one_node.nccl);
  const Observed efa =
      observed_in(
          "a:1:2 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/AWS Libfabric/3(1)/GDRDMA/Shared\n"
          "a:1:2 [0] NCCL INFO Channel 01/0 : 0[0] -> 8[0] [send] via NET/AWS Libfabric/3/GD\n")
          .job;
  CHECK(efa.network == "AWS Libfabric");
  CHECK(efa.gdr() == "all");
}
