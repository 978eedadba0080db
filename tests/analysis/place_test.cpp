#include "analysis/place/place.hpp"

#include <fmt/format.h>

#include <bit>
#include <random>

#include "input/text/host_list.hpp"
#include "predict/batch.hpp"
#include "spec/switch_graph.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

namespace collsim::detail::testing {
namespace {

/// Hosts with one GPU and one NIC, on leaves with one or two uplinks. Some cables have half their rate.
Scenario uneven_fabric(int hosts, int leaves, std::mt19937& random) {
  Scenario system = parse_scenario(R"({"node": {"gpu": "h100-sxm5-80gb", "sockets":
      [[{"switch": ["gpu0", {"device": "nic0", "speed": "100Gb/s"}]}]]}})");
  const auto rate = [&] { return Bandwidth::from_gbits(random() % 5 == 0 ? 50 : 100); };
  SwitchGraph graph{.switches = {"spine"}};
  int port = 0;
  for (int leaf = 1; leaf <= leaves; ++leaf) {
    graph.switches.push_back(fmt::format("leaf{}", leaf));
    for (auto uplinks = 1 + random() % 2; uplinks > 0; --uplinks, ++port)
      graph.trunks.push_back({{leaf, port}, {0, port}, rate()});
  }
  for (int host = 0; host < hosts; ++host) {
    const SwitchGraph::SwitchPort to{1 + host * leaves / hosts, port++};
    graph.hosts.push_back({fmt::format("n{}", host), {{"mlx5_0", 1, to, rate()}}});
  }
  system.fabric.graph = std::make_shared<SwitchGraph>(graph);
  return system;
}

Duration best_of_all_sets(Scenario system, int nodes, Operation operation, const Options& options) {
  const auto& hosts = system.fabric.graph->hosts;
  system.nodes = nodes;
  std::vector<Duration> times;
  for (unsigned set = 0; set < 1U << hosts.size(); ++set) {
    if (std::popcount(set) != nodes) continue;
    system.hosts.clear();
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      if ((set >> host) % 2 == 1) system.hosts.push_back(hosts[host].name);
    }
    times.push_back(Simulator(system, options).run(operation).time);
  }
  return std::ranges::min(times);
}

TEST_CASE("place comes within 2% of trying all sets") {
  std::mt19937 random(1);
  const Options options = for_one_of_many({.intervals = false});
  for (const auto routing :
       {FabricSpec::Routing::Adaptive, FabricSpec::Routing::Static, FabricSpec::Routing::Ecmp}) {
    for (const Collective collective : {Collective::AllReduce, Collective::AllToAll}) {
      Scenario system = uneven_fabric(9, 3, random);
      system.fabric.routing = routing;
      system.job.collective = collective;
      system.job.sizes = std::vector{kMiB * 20};
      const HostPlacement placed = place(system, {.nodes = 5}, options);
      CAPTURE(routing, collective, placed.hosts);
      CHECK(placed.row.time / best_of_all_sets(system, 5, {collective, kMiB * 20}, options) < 1.02);
    }
  }
}

TEST_CASE("a list of hosts keeps their order and their zeros") {
  for (const std::string list :
       {"gpu[008-011,003]", "a,n[8-11],b7,n[099-100,1]", "r1n[1-2],r2n1,x12345678901,7"})
    CHECK(compress_host_list(expand_host_list(list, 100)) == list);
}

}  // namespace
}  // namespace collsim::detail::testing
