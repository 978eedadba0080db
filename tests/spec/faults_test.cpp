#include "spec/faults.hpp"

#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

TEST_CASE("NCCL sees only some effects of a fault") {
  const std::vector<Fault> faults = {{.device = "gpu0", .link = Uplink{3, 8}, .slowdown = 2},
                                     {.node = 1, .device = "nic0", .slowdown = 2},
                                     {.acs = true}};
  CHECK(seen_by_nccl(faults) == std::vector<Fault>{{.device = "gpu0", .link = Uplink{3, 8}}});
}

TEST_CASE("an effect on a whole node says how to repair it") {
  for (const FaultEffect& effect : fault_effects()) {
    INFO(effect.key);
    CHECK(effect.node_repair.empty() == (effect.apply_to_node == nullptr));
  }
}

TEST_CASE("a card stays until its last port is down") {
  const NodeSpec node =
      parse_scenario(R"({"node": {"gpu": "t4", "sockets": [["gpu0", {"card": ["nic0", "nic1"]}]]}})").node;
  const NodeSpec half = with_faults(node, {{.device = "nic0", .down = true, .gdr = false}});
  CHECK(net_ports(half) == std::vector{net_ports(node).at(1)});
  CHECK(with_faults(half, {{.device = "nic1", .down = true}}).sockets.at(0).size() == 1);
}

TEST_CASE("every effect reads back from an export") {
  const Scenario scenario = load_scenario("dgx-h100", {{"/faults", R"([
      {"device": "nic0", "speed": "100Gb/s", "link": "gen3x8", "down": true, "gdr": false, "slowdown": 1.5},
      {"device": "gpu0", "nvlinks": 0}, {"acs": false}, {"down": false}])"}});
  for (const FaultEffect& effect : fault_effects()) {
    INFO(effect.key);
    CHECK(std::ranges::any_of(scenario.faults, [&](const Fault& fault) { return effect.is_in(fault); }));
  }
  CHECK(parse_scenario(scenario_to_json(scenario)).faults == scenario.faults);
}
