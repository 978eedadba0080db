#include <fmt/format.h>

#include "input/scenario/load.hpp"
#include "tests/input/imported_text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using collsim::detail::testing::mentions;

namespace {

const std::string kDumpFile = "tests/input/topologies/dump.xml";
const std::string kSkeletonFile = "tests/input/topologies/skeleton.xml";
const std::string kMatrixFile = "tests/input/topologies/matrix.txt";

std::string edited_text(const std::string& path, const Replacements& edits) {
  return replaced(read_text_file(path), edits);
}

Scenario import_text(const std::string& text, const std::string& gpu = "") {
  return gpu.empty() ? imported(text) : imported(text, {{"/node/gpu", gpu, "--gpu"}});
}

}  // namespace

TEST_CASE("a dump gives parts, links, cards and NVLinks") {
  const Scenario scenario = load_scenario(kDumpFile);
  const NodeSpec& node = scenario.node;
  CHECK(node.gpu.name == "a100-pcie-80gb");
  CHECK(node.cpu.name == "amd-milan");
  CHECK(scenario.job.devices == std::vector{0, 3});
  CHECK(node.nvlinks == std::vector{NvlinkBundle{0, 3, 12}});
  REQUIRE(node.sockets.size() == 2);
  const Item& pcie_switch = node.sockets[0][0].children[0];
  CHECK(pcie_switch.pci_id == 0x1000c0101000a096);
  CHECK(pcie_switch.children[1].ports.size() == 2);
  CHECK(pcie_switch.children[1].link == Uplink{4, 8});
  CHECK(node.sockets[1][0].children.size() == 1);
  CHECK(node.sockets[1][0].children[0].link == Uplink{3, 16});
  CHECK(net_ports(node).at(2).speed.gbits() == 10);
  CHECK(scenario.notes.warnings.empty());
  CHECK(parse_scenario(scenario_to_json(scenario)).node == node);
}

TEST_CASE("keys beside a file replace what it says") {
  const NodeSpec node =
      load_scenario(kDumpFile,
                    {{"/node/nic_speed", "200Gb/s"}, {"/node/pcie", "gen5x16"}, {"/node/gpu", "a40"}})
          .node;
  CHECK(net_ports(node)[1].speed.gbits() == 200);
  CHECK(net_ports(node)[2].speed.gbits() == 10);
  CHECK(node.sockets[1][0].children[0].link == Uplink{5, 16});
  CHECK(node.nvlinks[0].count == 4);
}

TEST_CASE("a dump's oddities are read, and named") {
  CHECK_FALSE(import_text(edited_text(kDumpFile, {{R"(131072" gdr="1")", R"(131072" gdr="0")"}})).node.gdr);
  const Scenario unknown = import_text(edited_text(kDumpFile, {{"0x20b5", "0x1234"}}));
  CHECK(unknown.node.gpu.name == "a100-pcie-80gb");
  CHECK(mentions(unknown.notes.warnings, "--gpu"));
  const Scenario looped = import_text(edited_text(
      kDumpFile, {{"0000:9A", "SELF"}, {R"(target="0000:12)", R"(target="0000:9a)"}, {"SELF", "0000:12"}}));
  CHECK(looped.node.nvlinks.empty());
  CHECK(mentions(looped.notes.warnings, "back to itself"));
  const Scenario partial = import_text(edited_text(
      kDumpFile, {{"</gpu>", R"(<nvlink target="0000:50:00.0" count="2" tclass="0x030200"/></gpu>)"}}));
  CHECK(partial.node.nvlinks.size() == 1);
  CHECK(mentions(partial.notes.warnings, "only some"));
  const Scenario grace =
      import_text(edited_text(kDumpFile, {{"</gpu>", R"(<c2c bw="40000" count="5"/></gpu>)"}}));
  CHECK(grace.node.gpu.c2c_rate.gbytes() == 200);
  CHECK(grace.node.sockets[0][0].children[0].link.c2c);
  CHECK(import_text("$ cat topo.xml\r\n" + read_text_file(kDumpFile)).node == load_scenario(kDumpFile).node);
}

TEST_CASE("broken XML is refused with its line") {
  CHECK_THROWS_WITH(import_text("<system"), ContainsSubstring("saved:1: not valid XML"));
  const std::vector<std::pair<Replacements, std::string>> cases = {
      {{{"</system>", ""}}, "cut off"},
      {{{"0000:9A", "0000:77"}}, "saved:6: an NVLink leads to \"0000:77:00.0\""},
      {{{R"(dev="3")", R"(dev="0")"}}, "saved:22: two GPUs have dev=\"0\""},
      {{{R"(count="12")", R"(count="-1")"}}, "saved:6: count=\"-1\""},
      {{{R"(speed="100000")", R"(speed="nan")"}}, "saved:11: speed=\"nan\""},
      {{{R"(busid="0000:13:00.0")", ""}}, "saved:9: busid="},
      {{{R"(version="1")", R"(version="9")"}}, "version 9"},
      {{{"docker0", "docker\xff"}}, "saved:17: name is not UTF-8"},
      {{{"system", "graphs"}}, "dump of its graphs"},
  };
  for (const auto& refusal : cases) {
    CHECK_THROWS_WITH(import_text(edited_text(kDumpFile, refusal.first)), ContainsSubstring(refusal.second));
  }
}

TEST_CASE("a skeleton's devices are known by class and numbered in bus order") {
  CHECK_THROWS_WITH(load_scenario(kSkeletonFile), ContainsSubstring("--gpu"));
  const Scenario scenario = import_text(read_text_file(kSkeletonFile), "h800");
  const auto& devices = scenario.node.sockets.at(0).at(0).children;
  REQUIRE(devices.size() == 3);
  CHECK((devices[0].number == 1 && devices[1].number == 0));
  CHECK(devices[2].ports.at(0).speed.gbits() == 200);
  CHECK(scenario.node.nvlinks.at(1) == NvlinkBundle{1, NvlinkBundle::kSwitch, 8});
  CHECK(scenario.node.cpu.model_id == 173);
  CHECK(mentions(scenario.notes.assumptions, "NIC speed: 200 Gb/s"));
  CHECK(mentions(scenario.notes.assumptions, "NVLink: nvswitch"));
}

TEST_CASE("bare bus ids in a flat tree are taken for a virtual machine") {
  const Scenario scenario = import_text(R"(<system version="1"><cpu numaid="0"><pci busid="0000:00:16.0"/>
      <pci busid="0000:00:17.0"/><pci busid="0000:00:15.0"/></cpu></system>)",
                                        "t4");
  CHECK(scenario.job.devices == std::vector{0, 1});
  CHECK(net_ports(scenario.node).size() == 1);
  CHECK(mentions(scenario.notes.warnings, "\"advertised\""));
}

TEST_CASE("NCCL_TOPO_FILE is shown to NCCL, with the devices that it leaves out") {
  const Scenario scenario = load_scenario(kDumpFile, {{"/job/env/NCCL_TOPO_FILE", kSkeletonFile, "--env"}});
  CHECK(scenario.job.env.empty());
  const NodeSpec shown = scenario.advertised.value_or(NodeSpec());
  const auto& devices = shown.sockets.at(0).at(0).children;
  CHECK((devices.at(0).number == 3 && devices.at(1).number == 0));
  CHECK(net_ports(shown) == net_ports(scenario.node));
  CHECK(shown.nvlinks == scenario.node.nvlinks);
  CHECK(parse_scenario(scenario_to_json(scenario)).advertised == scenario.advertised);
}

TEST_CASE("a matrix becomes a tree") {
  CHECK_THROWS_WITH(load_scenario(kMatrixFile), ContainsSubstring("--gpu"));
  const Scenario scenario = import_text(read_text_file(kMatrixFile), "h200");
  const Scenario expected =
      parse_scenario(R"({"node": {"gpu": "h200", "nvlink": {"kind": "nvswitch"}, "sockets": [
      [{"switch": ["gpu0", "gpu1", {"device": "nic0", "name": "mlx5_0"}], "name": "sw0"},
       {"device": "nic2", "name": "mlx5_bond_0"}],
      [{"switch": [{"switch": ["gpu2"], "name": "sw2"}, {"switch": [{"device": "nic1", "name": "mlx5_3"}], "name": "sw3"}],
        "name": "sw1"}, "gpu3"]]}})");
  CHECK(scenario.node == expected.node);
  for (const char* topic : {"GPU model", "CPU model", "PCIe links", "NIC speed", "mlx5_bond_0"}) {
    CHECK(mentions(scenario.notes.assumptions, topic));
  }
  const Scenario mesh = import_text(edited_text(kMatrixFile, {{"NV18", "NV6"}}), "h200");
  CHECK(mesh.node.nvlinks.size() == 6);
  CHECK(mesh.node.nvlinks[0] == NvlinkBundle{0, 1, 6});
}

TEST_CASE("a matrix's affinity columns decide its NUMA domains") {
  const auto node_of = [](const std::string& cell, const std::string& first, const std::string& second) {
    return import_text("\tGPU0\tGPU1\tCPU Affinity\tNUMA Affinity\nGPU0\tX\t" + cell + "\t" + first +
                           "\nGPU1\t" + cell + "\tX\t" + second + "\n",
                       "l40s")
        .node;
  };
  const NodeSpec together = node_of("NODE", "0-31\t0", "0-31\t0");
  const NodeSpec apart = node_of("SYS", "0-31\t0", "32-63\t1");
  CHECK(together.sockets.size() == 1);
  CHECK(apart.sockets.size() == 2);
  CHECK(node_of("SYS", "0-31\t0", "0-31\t0") == together);
  CHECK(node_of("SYS", "0-31", "0-31") == together);
  CHECK(node_of("NODE", "0-31\t0", "32-63\t1") == apart);
  // A virtual machine that does not know the domains names them all.
  CHECK(node_of("SYS", "0\t0-3", "0\t0-3") == apart);
}

TEST_CASE("a pasted matrix reads as the saved one") {
  const NodeSpec saved = import_text(read_text_file(kMatrixFile), "h200").node;
  const std::vector<Replacements> pastes = {
      {{"\t", "    "}, {"\n", "\r\n"}},
      {{"\tGPU0", "[root@a ~]# nvidia-smi topo -m\n\t\x1b[4mGPU0"},
       {"NUMA Affinity", "NUMA Affinity\x1b[0m"}},
      {{"\tGPU0", "```\n\t^[[4mGPU0"}, {"\n", "\n> "}},
      {{"\t", " | "}},
      {{"\t", "\xC2\xA0 "}},
      {{"NIC0", "mlx5_0"}, {"NIC1", "mlx5_3"}, {"NIC2", "mlx5_bond_0"}},
      {{"\nNIC", "\n# was NIC"}},
  };
  for (const auto& edits : pastes) CHECK(import_text(edited_text(kMatrixFile, edits), "h200").node == saved);
}

TEST_CASE("a broken matrix is refused with its line") {
  const std::vector<std::pair<Replacements, std::string>> cases = {
      {{{"NIC1\tSYS", "NIC1\tPIX"}}, "saved:7: the matrix is asymmetric: NIC1 to GPU0"},
      {{{"PXB\tSYS\t32", "PBX\tSYS\t32"}}, "saved:4: GPU2 to NIC1 is \"PBX\""},
      {{{"\nGPU3", "\n"}}, "the row of GPU3 is missing"},
      {{{"SYS\tX\n", "\n"}}, "saved:8: the row of NIC2 has 5 cells"},
      {{{"NIC Legend:", "GPU0 GPU1"}}, "a second matrix"},
  };
  for (const auto& refusal : cases) {
    CHECK_THROWS_WITH(import_text(edited_text(kMatrixFile, refusal.first), "h200"),
                      ContainsSubstring(refusal.second));
  }
}

TEST_CASE("a matrix reads the same when a terminal glued or wrapped it, or other output stands beside it") {
  const NodeSpec saved = import_text(read_text_file(kMatrixFile), "h200").node;
  const std::string p2p = " \tGPU0\tGPU1\n GPU0\tX\tGNS\n GPU1\tGNS\tX\n\n  X = Self\n";
  const std::vector<Replacements> pastes = {
      {{"GPU3\tNIC0", "GPU3NIC0"}, {"NIC2\tCPU", "NIC2CPU"}},
      {{"NV18\tNV18", "NV18NV18"}, {"SYS\tNODE", "SYSNODE"}, {"\tX\t", "X"}},
      {{"NODE\t0-31", "NODE0-31"}, {"NIC1\tSYS", "NIC1SYS"}},
      {{"NIC0\tNIC1", "NIC0\nNIC1"}, {"\tPXB", "\nPXB"}},
      {{"NIC Legend:", p2p + "GPU0 is the slow one\nGPU7 too\nNIC Legend:"}},
      {{"\tGPU0", p2p + "\tGPU0"}},
  };
  for (const auto& edits : pastes) {
    CAPTURE(edits);
    CHECK(import_text(edited_text(kMatrixFile, edits), "h200").node == saved);
  }
}

TEST_CASE("a matrix's domains survive a blank CPU list, and one CPU stays one") {
  const auto sockets = [](const std::string& cell, const std::string& first, const std::string& second) {
    return import_text("\tGPU0\tGPU1\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID\nGPU0\tX\t" + cell +
                           "\tSYS\t" + first + "\nGPU1\t" + cell + "\tX\tSYS\t" + second + "\n",
                       "l40s")
        .node.sockets;
  };
  CHECK(sockets("NODE", "\t0\t\tN/A", "\t3\t\tN/A") == sockets("NODE", "0-7\t0\tN/A", "24-31\t3\tN/A"));
  CHECK(sockets("NODE", "\t0\t\tN/A", "\t3\t\tN/A").size() == 2);
  CHECK(sockets("SYS", "0-63\t0\tN/A", "0-63\t0\tN/A").size() == 1);
  CHECK(sockets("NODE", "0-31,64-95\t0\tN/A", "0-31,64-95\t0\tN/A").size() == 2);
}

TEST_CASE("a superchip tray keeps its two CPUs, and stands in a rack unless told otherwise") {
  ScratchFolder folder;
  const std::string tray =
      folder.write("tray",
                   "GPU0 GPU1 NIC0 NIC1 CPU Affinity NUMA Affinity GPU NUMA ID\n"
                   "GPU0 X NV18 SYS SYS 0-71 0,3-9 2\nGPU1 NV18 X SYS SYS 72-143 1,11-17 10\n");
  std::vector<Override> flags = {{"/node/gpu", "gb200", "--gpu"}, {"/nodes", "2", "--nodes"}};
  const Scenario alone = load_scenario(tray, flags);
  REQUIRE(alone.node.sockets.size() == 2);
  for (const auto& socket : alone.node.sockets) CHECK(socket.size() == 2);
  CHECK(alone.node.domain_nodes == 18);
  CHECK(alone.notes.has("nvlink-domain"));
  const std::string apart =
      folder.write("apart.json", R"({"node": {"file": "tray", "nvlink": {"domain_nodes": 1}}})");
  CHECK(load_scenario(apart, flags).node.domain_nodes == 1);
  flags.push_back({"/fabric/file", "tests/input/fabrics/scontrol-blocks.txt", "--fabric"});
  CHECK(load_scenario(tray, flags).node.domain_nodes == 2);
}

TEST_CASE("XML of a rack's trays gives the rack, even without the part's id") {
  const auto host = [](int id) {
    return fmt::format(
        R"(<cpu host_hash="0x{0}" numaid="0" arch="arm64"><pci busid="000{0}:01:00.0" class="0x030200">
      <gpu dev="0" sm="100"><nvlink target="fffffff:ff:ff.0" count="18" tclass="0x068000"/>
      <c2c bw="44712" count="5"/></gpu></pci></cpu>)",
        id);
  };
  CHECK(import_text("<system>" + host(1) + "</system>").node.domain_nodes == 18);
  CHECK(import_text("<system>" + host(1) + host(2) + "</system>").node.domain_nodes == 18);
  CHECK(import_text("<system collsim_gpu=\"gb200\">" + host(1) + "</system>").node.domain_nodes == 1);
}

TEST_CASE("a tray that is written by hand is in a rack too, and one that is not stays so when saved") {
  const auto tray = [](const std::string& more) {
    return parse_scenario(R"({"nodes": 2, "node": {"gpu": "gb300", "sockets": [["gpu0", "gpu1", "nic0"]],
                              "nvlink": {"kind": "nvswitch")" +
                          more + "}}}");
  };
  CHECK(tray("").node.domain_nodes == 18);
  CHECK(parse_scenario(scenario_to_json(tray(R"(, "domain_nodes": 1)"))).node.domain_nodes == 1);
}

TEST_CASE("links that the part cannot have are named, and a part that the user gives limits them") {
  const std::string xml = R"(<system><cpu numaid="0">
    <pci busid="0000:01:00.0" class="0x030200" device="0x20b5" link_speed="32 GT/s" link_width="16">
    <gpu dev="0" sm="80"><nvlink target="fffffff:ff:ff.0" count="18" tclass="0x068000"/></gpu>
    </pci></cpu></system>)";
  const Scenario detected = import_text(xml);
  for (const char* code : {"gpu-link-differs", "nvlink-count-differs", "nvlink-layout-differs"})
    CHECK(detected.notes.has(code));
  CHECK(detected.node.sockets[0][0].link == Uplink{5, 16});
  const Scenario named = import_text(xml, "a100-sxm4-80gb");
  CHECK(named.node.sockets[0][0].link == Uplink{4, 16});
  CHECK(named.node.nvlinks.at(0).count == 12);
  CHECK(!import_text(xml, "h100-sxm5-80gb").notes.has("gpu-link-differs"));
}
