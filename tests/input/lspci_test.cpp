#include "tests/input/imported_text.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

std::string lspci_text(const Replacements& edits = {}) {
  return replaced(read_text_file("tests/input/topologies/lspci.txt"), edits);
}

}  // namespace

TEST_CASE("lspci: bridges give the tree, with capable speeds and trained widths") {
  const Scenario scenario = imported(lspci_text());
  const NodeSpec& node = scenario.node;
  CHECK(node.gpu.name == "a100-pcie-80gb");
  CHECK(node.cpu.name == "amd-rome");
  CHECK(node.bios == Bios{.numa_per_socket = 4, .relaxed_ordering = true});
  CHECK_FALSE(node.acs);
  CHECK(node.nvlinks.empty());
  REQUIRE(node.sockets.size() == 1);
  const Item& alone = node.sockets[0].at(0).children.at(0);
  CHECK(alone.number == 1);
  CHECK(alone.link == Uplink{3, 8});
  const Item& pcie_switch = node.sockets[0].at(1).children.at(0);
  REQUIRE(pcie_switch.children.size() == 2);
  CHECK(pcie_switch.children[0].link == Uplink{4, 16});
  CHECK(pcie_switch.children[1].ports.size() == 2);
  CHECK(net_ports(node).size() == 2);
  CHECK(net_ports(node)[1].speed.gbits() == 100);
  CHECK(scenario.fabric.kind == FabricSpec::Kind::InfiniBand);
  CHECK(texts_of(scenario.notes.warnings) ==
        std::vector<std::string>{"0000:41:00.0 trained to x8 of its x16, and is simulated so"});
  CHECK(parse_scenario(scenario_to_json(scenario)).node == node);
}

TEST_CASE("lspci: its flags and the way that it was saved change nothing") {
  const NodeSpec node = imported(lspci_text()).node;
  const Replacements edits = GENERATE(
      values<Replacements>({{{"\n", "\r\n"}},
                            {{"\t", "    "}},
                            {{"\t", ""}},
                            {{" ", "\xC2\xA0"}},
                            {{"NUMA node", "\x1b[1mNUMA\x1b[0m node"}},
                            {{"\n", "\n\n"}},
                            {{"\n\n", "\n\n0000:"}},
                            {{"GA100 [A100 PCIe 80GB]", "Device 20b5"}},
                            {{"3D controller: NVIDIA Corporation GA100 [A100 PCIe 80GB]", "0302: 10de:20b5"}},
                            {{"3D controller", "3D controller [0302]"}, {"80GB]", "80GB] [10de:20b5]"}}}));
  CHECK(imported("me@host:~$ sudo lspci -vvv\n" + lspci_text(edits) + "$ lspci | grep 3D\n" +
                 "03:00.0 3D controller: NVIDIA Corporation Device 20b5\n")
            .node == node);
}

TEST_CASE("lspci: ACS, relaxed ordering, NVSwitches and the fabric are read") {
  const Scenario acs = imported(lspci_text({{"ReqRedir-", "ReqRedir+"}}));
  CHECK(acs.node.acs);
  CHECK(acs.notes.has("acs-on"));
  CHECK(imported(lspci_text({{"RlxdOrd+", "RlxdOrd-"}})).node.bios.relaxed_ordering == false);
  CHECK(imported(lspci_text({{"Infiniband", "Ethernet"}})).fabric.kind == FabricSpec::Kind::Roce);

  const Scenario plain = imported(lspci_text({{"Infiniband controller", "Serial controller"}}));
  CHECK(plain.fabric.kind == FabricSpec::Kind::Tcp);
  CHECK(net_ports(plain.node).at(0).speed.gbits() == 1);

  const NodeSpec board = imported(lspci_text({{"GA100 [A100 PCIe 80GB]", "GH100 [H200 SXM 141GB]"}}) +
                                  "50:00.0 Bridge: NVIDIA Corporation Device 22a3\n")
                             .node;
  CHECK(board.gpu.name == "h200");
  CHECK(board.nvlinks.at(1) == NvlinkBundle{1, NvlinkBundle::kSwitch, 18});

  CHECK(imported(lspci_text({{"GA100 [A100 PCIe 80GB]", "GB100 [HGX GB200]"}})).node.domain_nodes == 18);

  const Scenario unknown = imported(lspci_text({{"GA100 [A100 PCIe 80GB]", "AD104 [Some New Card]"}}));
  CHECK(unknown.node.gpu.sm == 89);
  CHECK(unknown.notes.has("gpu-model-guessed"));
}

TEST_CASE("lspci: without sudo there is still the tree") {
  const Scenario scenario = imported(lspci_text({{"Capabilities", "Denied"}, {"Lnk", ""}, {"ACS", ""}}));
  CHECK(scenario.node.sockets[0].at(1).children.at(0).children.size() == 2);
  CHECK(scenario.notes.has("lspci-without-links"));
}

TEST_CASE("lspci: what cannot be used is refused with its cause") {
  CHECK_THROWS_WITH(
      imported(lspci_text({{"3D controller: NVIDIA Corporation GA100 [A100 PCIe 80GB]",
                            "Processing accelerators: Advanced Micro Devices, Inc. [AMD/ATI] Aqua"}})),
      ContainsSubstring("AMD"));
  CHECK_THROWS_WITH(imported(lspci_text({{"3D controller", "Audio device"}})),
                    ContainsSubstring("no NVIDIA GPU"));
  CHECK_THROWS_WITH(imported("03:00.0 3D controller: NVIDIA Corporation Device 20b5\n"),
                    ContainsSubstring("saved:1: the listing has no details"));
  CHECK_THROWS_WITH(imported(lspci_text() + lspci_text()), ContainsSubstring("already described on line 1"));
}

TEST_CASE("lspci: ACS stays with the port that has it") {
  std::string text = lspci_text();
  text.replace(text.find("ReqRedir-"), 9, "ReqRedir+");
  const Scenario scenario = imported(text);
  const std::vector<Item>& below = scenario.node.sockets[0].at(1).children.at(0).children;
  CHECK((scenario.node.acs && below.at(0).acs && !below.at(1).acs));
  CHECK(parse_scenario(scenario_to_json(scenario)).node == scenario.node);
  CHECK(parse_scenario(scenario_to_json(scenario), {{"/node/acs", "true"}}).node ==
        imported(lspci_text({{"ReqRedir-", "ReqRedir+"}})).node);
  CHECK(parse_scenario(scenario_to_json(scenario), {{"/node/acs", "false"}}).node ==
        imported(lspci_text()).node);
}

TEST_CASE("lspci: a listing that is cut off is refused") {
  const std::string whole = lspci_text();
  const auto before = [&](std::string_view mark) { return whole.substr(0, whole.find(mark)); };
  CHECK_THROWS_WITH(imported(before("04:00.0 Inf")),
                    ContainsSubstring("cut off: 0000:02:04.0 leads to the bus 04"));
  CHECK_THROWS_WITH(imported(before("41:00.0 3D")), ContainsSubstring("cut off"));
  CHECK_THROWS_WITH(imported(before("LnkSta:\tSpeed 2.5GT/s (downgraded), Width x8")),
                    ContainsSubstring("only in part"));
  CHECK_THROWS_WITH(imported(whole.substr(whole.find("02:00.0 PCI"))),
                    ContainsSubstring("the switch is not listed"));
  const std::string xeon =
      "00:00.0 System peripheral: Intel Corporation Device 09a2\n\tControl: I/O-\n\n" + whole;
  CHECK_THROWS_WITH(imported(xeon), ContainsSubstring("more on later buses"));
  CHECK_NOTHROW(
      imported(xeon + "\nff:00.0 System peripheral: Intel Corporation Device 324c\n\tControl: I/O-"));
  // An empty slot at the end leads nowhere.
  CHECK_NOTHROW(imported(whole +
                         "\n50:01.1 PCI bridge: Some Port\n\tBus: primary=50, secondary=51, subordinate=51\n"
                         "\t\tLnkSta:\tSpeed 2.5GT/s, Width x16\n\t\t\tTrErr- DLActive-\n\n"));
}

TEST_CASE("lspci: a switch whose devices are in two NUMA domains is refused") {
  std::string text = lspci_text();
  const std::string numa = "\tNUMA node: 3\n";
  // Devices are placed by their own domains only where the root port names none.
  text.erase(text.find(numa), numa.size());
  text.replace(text.find(numa, text.find("03:00.0 3D")), numa.size(), "\tNUMA node: 2\n");
  CHECK_THROWS_WITH(imported(text), ContainsSubstring("0000:01:00.0 is in two places"));
}
