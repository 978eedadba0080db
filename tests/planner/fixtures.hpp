// Small systems, and a short way from one to its plan.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "input/scenario/load.hpp"
#include "planner/channels/graph_view.hpp"
#include "planner/choice.hpp"
#include "planner/plan.hpp"
#include "planner/wiring.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

namespace collsim::detail::fixtures {

using testing::mentions;
using testing::plan_for;

/// Eight A100s on NVSwitch; each pair shares a PCIe switch with two NICs.
inline constexpr const char* kA100 = R"({
  "gpu": "a100-sxm4-80gb", "cpu": "amd-rome", "pcie": "gen4x16", "nic_speed": "200Gb/s",
  "nvlink": {"kind": "nvswitch"},
  "sockets": [[{"switch": [{"switch": ["gpu0", "nic0"]}, {"switch": ["gpu1", "nic1"]}]},
               {"switch": [{"switch": ["gpu2", "nic2"]}, {"switch": ["gpu3", "nic3"]}]}],
              [{"switch": [{"switch": ["gpu4", "nic4"]}, {"switch": ["gpu5", "nic5"]}]},
               {"switch": [{"switch": ["gpu6", "nic6"]}, {"switch": ["gpu7", "nic7"]}]}]]})";

/// Eight H100s on NVSwitch, each on a PCIe switch with its own NIC.
inline constexpr const char* kH100 = R"({
  "gpu": "h100-sxm5-80gb", "cpu": "intel-sapphire-rapids", "pcie": "gen5x16", "nic_speed": "400Gb/s",
  "nvlink": {"kind": "nvswitch"},
  "sockets": [[{"switch": ["gpu0", "nic0"]}, {"switch": ["gpu1", "nic1"]},
               {"switch": ["gpu2", "nic2"]}, {"switch": ["gpu3", "nic3"]}],
              [{"switch": ["gpu4", "nic4"]}, {"switch": ["gpu5", "nic5"]},
               {"switch": ["gpu6", "nic6"]}, {"switch": ["gpu7", "nic7"]}]]})";

/// Four A100s in an NVLink mesh, no two of them near one NIC.
inline constexpr const char* kMesh = R"({
  "gpu": "a100-sxm4-40gb", "cpu": "amd-milan", "pcie": "gen4x16", "nic_speed": "200Gb/s",
  "nvlink": {"kind": "mesh"},
  "sockets": [[{"switch": ["gpu0", "nic0"]}, {"switch": ["gpu1", "nic1"]}],
              [{"switch": ["gpu2", "nic2"]}, {"switch": ["gpu3", "nic3"]}]]})";

/// Two GPUs and a NIC on a switch of each socket, without NVLink.
inline constexpr const char* kPcie = R"({
  "gpu": "a100-pcie-40gb", "cpu": "intel-ice-lake", "pcie": "gen4x16", "nic_speed": "200Gb/s",
  "sockets": [[{"switch": ["gpu0", "gpu1", "nic0"]}], [{"switch": ["gpu2", "gpu3", "nic1"]}]]})";

/// A tray of an NVL72 rack.
inline constexpr const char* kTray = R"({
  "gpu": "gb200", "cpu": "nvidia-grace", "pcie": "gen5x16", "nic_speed": "400Gb/s",
  "nvlink": {"kind": "nvswitch", "domain_nodes": 18},
  "sockets": [[{"device": "gpu0", "link": "c2c"}, {"device": "gpu1", "link": "c2c"}, "nic0", "nic1"],
              [{"device": "gpu2", "link": "c2c"}, {"device": "gpu3", "link": "c2c"}, "nic2", "nic3"]]})";

struct System {
  std::string node;
  int nodes = 1;
  std::map<std::string, std::string> env;
  /// Further keys of the scenario.
  std::string keys;
  int minor = 27;

  [[nodiscard]] Scenario scenario() const {
    Scenario result = parse_scenario(R"({"node": )" + node + R"(, "nodes": )" + std::to_string(nodes) +
                                     (keys.empty() ? "" : ", ") + keys + "}");
    result.job.env = env;
    result.job.nccl.minor = minor;
    return result;
  }
};

inline constexpr const char* kSharpFabric = R"("fabric": {"sharp": true})";

inline Plan plan_of(const System& system) { return plan_for(system.scenario()); }

inline Plan plan_over(const System& system, const std::vector<GpuRef>& ranks) {
  const Scenario scenario = system.scenario();
  return make_plan(build_cluster(scenario), scenario.job, ranks);
}

inline GraphView graph_of(const Plan& plan, std::string_view name) {
  return domain_kinds(plan).front().graphs.at(std::ranges::find(kGraphNames, name) - kGraphNames.begin());
}

/// Channels times their speed towards the network.
inline double ring_gbytes(const Plan& plan) {
  const GraphView ring = graph_of(plan, "ring");
  return static_cast<double>(ring.order.size()) * ring.limits.speed_inter.gbytes();
}

}  // namespace collsim::detail::fixtures
