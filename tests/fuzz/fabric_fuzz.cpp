// Seeds: tests/input/fabrics
#include "input/fabric/reader.hpp"
#include "spec/hosts.hpp"
#include "tests/fuzz/system_fuzz.hpp"
#include "topology/fabric/fabric.hpp"

namespace {

void route_between_all(const collsim::Cluster& cluster) {
  using namespace collsim::detail;
  const auto fabric = make_fabric(cluster);
  std::vector<FabricUse> uses;
  std::vector<PortRef> members;
  for (int from = 0; from < cluster.nodes(); ++from) {
    members.push_back({from, 0});
    for (int to = 0; to < from; ++to) fabric->add_path({from, 0}, {to, 0}, 0, uses);
  }
  fabric->add_aggregation_tree(members, uses);
  for (const FabricUse use : uses) {
    if (use.link >= fabric->link_count() || !(use.share > 0 && use.share < 1.001)) std::abort();
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim;
  using namespace collsim::detail;
  static const Scenario server =
      parse_scenario(R"({"node": {"gpu": "l40s", "sockets": [["gpu0", "nic0"]]}})");
  Scenario scenario = server;
  try {
    FabricFile file = read_fabric_file({reinterpret_cast<const char*>(data), size}, "input", scenario.notes);
    scenario.fabric.graph = std::make_shared<SwitchGraph>(std::move(file.graph));
    scenario.fabric.planes = file.planes;
    scenario.nodes = 8;
    scenario.nodes = static_cast<int>(job_hosts(scenario).size());
    if (scenario.nodes < 2) return 0;
    scenario.fabric.routing = static_cast<FabricSpec::Routing>(size % 3);
    require_sound(scenario);
    route_between_all(build_cluster(scenario));
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
