#include "analysis/explain/explain.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/simulate/simulate.hpp"
#include "core/text.hpp"
#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

const Override kRingOnly{"/job/env/NCCL_ALGO", "Ring"};
const Override kSharpSwitches{"/fabric/sharp", "true"};
const Override kSharpVariable{"/job/env/NCCL_COLLNET_ENABLE", "\"1\""};

Explanation explained(const std::string& system, const std::vector<Override>& overrides = {}) {
  return explain(load_scenario(system, overrides), {}, {.engine = Engine::Fast});
}

/// Two nodes of one A100 and one 200 Gb/s NIC, placed as `sockets` says.
Explanation explained_pair(const std::string& sockets, const std::vector<Override>& overrides = {}) {
  const auto json = fmt::format(R"({{"nodes": 2, "node": {{"gpu": "a100-pcie-80gb", "cpu": "intel-ice-lake",
      "pcie": "gen4x16", "nic_speed": "200Gb/s", "sockets": {}}}}})",
                                sockets);
  return explain(parse_scenario(json, overrides), {}, {.engine = Engine::Fast});
}

std::string said(const Explanation& explanation) { return join(texts_of(explanation.notes.findings), "\n"); }

/// Fails unless such a change is suggested.
double gain_of(const Explanation& explanation, const std::string& change) {
  const auto found = std::ranges::find_if(explanation.suggestions, [&](const Suggestion& suggestion) {
    return suggestion.change.find(change) != std::string::npos;
  });
  CAPTURE(change);
  REQUIRE(found != explanation.suggestions.end());
  return found->gain.expected;
}

const Bottleneck& limit_of(const Explanation& explanation) { return explanation.load.accounting.bottleneck; }

}  // namespace

TEST_CASE("explain: BIOS settings that slow the way through the CPU") {
  const auto milan = explained("workstation-x4", {{"/node/cpu", "amd-milan"}, {"/node/pcie", "gen4x16"}});
  CHECK(gain_of(milan, "NPS4") > 1);
  const auto translated = explained("workstation-x4", {{"/node/bios/iommu", "translate"}});
  CHECK(gain_of(translated, "IOMMU in passthrough") > 0.5);
  const auto implied_by_acs = explained("workstation-x4", {{"/node/acs", "true"}});
  CHECK(gain_of(implied_by_acs, "IOMMU in passthrough") > 0.5);
}

TEST_CASE("explain: two NICs behind one inner switch") {
  const auto nested = explained("scenarios/nics_nested.json");
  CHECK(limit_of(nested).kind == ResourceKind::Pcie);
  CHECK(limit_of(nested).where == "uplink of switch inner");
  CHECK(gain_of(nested, "move nic1 (mlx5_1) out from behind switch inner") == Approx(1).margin(0.2));
  const NodeSpec nested_wiring = load_scenario("scenarios/nics_nested.json").node;
  for (const Suggestion& suggestion : nested.suggestions) CHECK(suggestion.scenario.node != nested_wiring);

  const auto misreported = explained("scenarios/nics_flat_advertised_nested.json");
  CHECK(gain_of(misreported, "NCCL_TOPO_FILE") == Approx(1).margin(0.2));
  const NodeSpec sound_wiring = load_scenario("scenarios/nics_flat_advertised_nested.json").node;
  for (const Suggestion& suggestion : misreported.suggestions)
    CHECK(suggestion.scenario.node == sound_wiring);

  const auto hidden = explained("scenarios/nics_nested_advertised_flat.json");
  CHECK_THAT(said(hidden), ContainsSubstring("nic0 (mlx5_0) and nic1 (mlx5_1) share"));
  CHECK(gain_of(hidden, "out from behind switch inner") == Approx(1).margin(0.2));
}

TEST_CASE("explain: every suggestion's scenario gives the promised rate") {
  const auto explanation = explain(load_scenario("scenarios/nics_nested.json"));
  REQUIRE(!explanation.suggestions.empty());
  for (const Suggestion& suggestion : explanation.suggestions) {
    const auto rows = simulate(parse_scenario(scenario_to_json(suggestion.scenario))).rows;
    REQUIRE(rows.size() == 1);
    CHECK(rows[0].busbw.gbytes() == Approx(suggestion.row.busbw.gbytes()));
    CHECK(rows[0].busbw > explanation.load.row.busbw);
  }
}

TEST_CASE("explain: three A100s of which two are bridged") {
  const auto three = explained("scenarios/a100_pcie_bridged.json", {{"/job/devices", "[0,1,2]"}});
  CHECK((limit_of(three).kind == ResourceKind::Pcie || limit_of(three).kind == ResourceKind::Cpu));
  CHECK_THAT(said(three), ContainsSubstring("not to gpu2") && ContainsSubstring("no ring order avoids"));
  CHECK(gain_of(three, "gpu0 and gpu1") > 4);
}

TEST_CASE("explain: a leaf's lack of aggregation trees is the reason given, not the variable") {
  const auto cramped =
      explained("dgx-a100", {kSharpSwitches, kSharpVariable, {"/nodes", "4"}, {"/fabric/layout", "tor"}});
  CHECK_THAT(said(cramped), ContainsSubstring("SHARP is not used: a leaf switch holds"));
  CHECK(cramped.notes.has("sharp-trees-taken"));
  CHECK_FALSE(cramped.notes.has("sharp-unused"));
}

TEST_CASE("explain: why SHARP switches gain nothing") {
  const auto unset = explained("scenarios/a100_hgx_4nodes.json", {kSharpSwitches});
  CHECK_THAT(said(unset), ContainsSubstring("NCCL_COLLNET_ENABLE is not 1"));
  // No measured run has HDR's SHARP, so even this gain is within the fitted error.
  REQUIRE(unset.uncertain.size() == 1);
  CHECK_THAT(unset.uncertain.front().change, ContainsSubstring("NCCL_COLLNET_ENABLE=1"));
  CHECK(unset.uncertain.front().gain.expected > 0.2);
  CHECK(std::ranges::count(unset.ruled_out, Algorithm::CollNetDirect, &RuledOut::algorithm) == 1);

  CHECK_THAT(said(explained("dgx-a100", {kSharpSwitches, kSharpVariable})), ContainsSubstring("single node"));
  CHECK_THAT(said(explained("dgx-h100", {kSharpSwitches, kSharpVariable, {"/nodes", "2"}})),
             ContainsSubstring("NVLink is already the limit"));
  CHECK_THAT(said(explained("scenarios/a100_hgx_4nodes_sharp.json", {{"/job/sizes", "[1024]"}})),
             ContainsSubstring("SHARP is not used: NCCL prefers"));
  CHECK_THAT(said(explained("scenarios/a100_hgx_4nodes_sharp.json")),
             ContainsSubstring("SHARP is in use and gains"));
}

TEST_CASE("explain: a healthy cluster is limited by its ports, though PCIe fills with them") {
  const auto healthy = explained("dgx-a100", {{"/nodes", "4"}});
  CHECK(limit_of(healthy).kind == ResourceKind::Nic);
  CHECK_THAT(said(healthy), ContainsSubstring("faster ports alone would gain little"));
  CHECK_THAT(join(healthy.no_gain, "\n"), ContainsSubstring("400 Gb/s"));
  for (const Suggestion& suggestion : healthy.suggestions) {
    CAPTURE(suggestion.change);
    CHECK(std::ranges::max(net_ports(suggestion.scenario.node), {}, &NetPort::speed).speed.gbits() == 200);
  }
}

TEST_CASE("explain: a NIC on the other socket") {
  const auto far = explained_pair(R"([[{"switch": ["gpu0"]}], ["nic0"]])");
  CHECK_THAT(said(far), ContainsSubstring("nic0 (mlx5_0) from a GPU on the other socket"));
  CHECK(gain_of(far, "move nic0 (mlx5_0) next to gpu0") > 0.05);

  const auto mesh = explained_pair(R"([[{"switch": ["gpu0", "gpu1", "gpu2", "gpu3"]}], ["nic0"]])",
                                   {{"/node/gpu", "a100-sxm4-80gb"}, {"/node/nvlink/kind", "mesh"}});
  CHECK(gain_of(mesh, "move nic0 (mlx5_0) next to gpu0") > 0.05);
}

TEST_CASE("explain: GPUDirect RDMA off") {
  const auto off = explained("dgx-a100", {{"/nodes", "4"}, {"/node/gdr", "false"}});
  CHECK_THAT(said(off), ContainsSubstring("GPUDirect RDMA is off"));
  CHECK(gain_of(off, "GPUDirect RDMA on") > 0.3);
}

TEST_CASE("explain: an x8 link") {
  const auto narrow = explained_pair(R"([[{"switch": ["gpu0", {"device": "nic0", "link": "gen4x8"}]}]])");
  CHECK(limit_of(narrow).kind == ResourceKind::Pcie);
  CHECK_THAT(limit_of(narrow).where, ContainsSubstring("mlx5_0"));
  CHECK_THAT(said(narrow), ContainsSubstring("only x8"));
  CHECK(gain_of(narrow, "gen4x16 link instead of gen4x8") > 0.6);
}

TEST_CASE("explain: one slow NIC in a large job") {
  const auto slow = explained(
      "dgx-h100", {{"/nodes", "32"}, {"/faults", R"([{"node": 21, "device": "nic2", "slowdown": 2}])"}});
  CHECK(limit_of(slow).node == 21);
  CHECK(limit_of(slow).kind == ResourceKind::Nic);
  CHECK_THAT(said(slow), ContainsSubstring("on node 21 is 2 times slower"));
  CHECK(gain_of(slow, "repair nic2 on node 21") > 0.5);
}

TEST_CASE("explain: two-node Tree reads above the NICs' rate") {
  const std::vector<Override> two_nodes{{"/nodes", "2"}, {"/job/env/NCCL_ALGO", "Tree"}};
  const auto tree = explained("scenarios/a100_hgx_4nodes.json", two_nodes);
  CHECK(tree.load.row.busbw.gbytes() > 200);
  CHECK_THAT(said(tree), ContainsSubstring("above the 200 GB/s of the node's NICs") &&
                             ContainsSubstring("1.00 times the buffer"));
  CHECK_THAT(said(explained("scenarios/a100_hgx_4nodes.json", {kRingOnly})), !ContainsSubstring("above the"));
}

TEST_CASE("regression: explain calls the fitted rate of an H100 healthy, below its brochure",
          "[regression]") {
  const auto ring = explained("dgx-h100", {kRingOnly, {"/job/sizes", "[8589934592]"}});
  CHECK(limit_of(ring).kind == ResourceKind::Nvlink);
  CHECK(ring.load.row.busbw.gbytes() == Approx(370).epsilon(0.05));
  CHECK_THAT(said(ring), ContainsSubstring("450 GB/s") && ContainsSubstring("healthy"));
  CHECK(gain_of(ring, "unset NCCL_ALGO") > 0.15);
}

TEST_CASE("explain: latency, thread blocks, and a better choice than NCCL's") {
  const auto small = explained("dgx-a100", {{"/job/sizes", "[1024]"}, {"/job/gpus_per_thread", "8"}});
  CHECK(limit_of(small).kind == ResourceKind::Latency);
  CHECK(gain_of(small, "one process per GPU") > 0.1);

  const auto starved = explained("dgx-a100", {{"/job/env/NCCL_MAX_NCHANNELS", "\"2\""}});
  CHECK(limit_of(starved).kind == ResourceKind::Gpu);
  CHECK(gain_of(starved, "unset NCCL_MAX_NCHANNELS") > 2);

  // Rings load a slow NIC twice as much as the tree does, and NCCL cannot see that it is slow.
  const auto blind =
      explained("dgx-a100", {{"/nodes", "2"},
                             {"/job/sizes", "[8589934592]"},
                             {"/faults", R"([{"node": 1, "device": "nic0", "slowdown": 4}])"}});
  CHECK_THAT(said(blind), ContainsSubstring("Forcing Tree"));
  CHECK(gain_of(blind, "NCCL_ALGO=Tree") > 0.3);
}
