#include "topology/cluster.hpp"

#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

Cluster cluster_with_faults(const std::string& preset, const std::string& faults) {
  return build_cluster(load_scenario(preset, {{"/nodes", "1000"}, {"/faults", faults}}));
}

std::vector<std::string> host_path_names(const NodeGraph& graph, VertexId a, VertexId b) {
  std::vector<std::string> names;
  for (const VertexId id : graph.host_path(a, b)) names.push_back(graph.vertex(id).name);
  return names;
}

}  // namespace

TEST_CASE("host paths turn at the lowest shared switch") {
  using Names = std::vector<std::string>;
  const NodeGraph graph(load_scenario("dgx-1v").node);
  CHECK(host_path_names(graph, graph.gpu(0), graph.gpu(0)) == Names{"gpu0"});
  CHECK(host_path_names(graph, graph.gpu(0), graph.nic_with_port(0)) ==
        Names{"gpu0", "switch sw0", "mlx5_0"});
  CHECK(host_path_names(graph, graph.cpu_of(graph.gpu(2)), graph.gpu(2)) ==
        Names{"cpu0", "switch sw1", "gpu2"});
  CHECK(host_path_names(graph, graph.gpu(1), graph.gpu(7)) ==
        Names{"gpu1", "switch sw0", "cpu0", "cpu1", "switch sw3", "gpu7"});
  CHECK(graph.nvlinks(graph.gpu(3), graph.gpu(0)) == 2);
  CHECK(graph.nvlinks(graph.gpu(0), graph.gpu(5)) == 0);
  CHECK(graph.nvswitch() == kNoVertex);
}

TEST_CASE("unseen faults change the wiring but not what NCCL sees") {
  const Cluster cluster = cluster_with_faults("dgx-h100", R"([{"node": 3, "device": "nic2", "slowdown": 2},
      {"node": 900, "device": "mlx5_2", "slowdown": 2}, {"node": 5, "acs": true}])");
  CHECK(cluster.wired.size() == 3);
  CHECK(cluster.seen.size() == 1);
  CHECK(cluster.wired_class[3] == cluster.wired_class[900]);
  const NodeGraph& slow = cluster.wired_node(3);
  CHECK(slow.vertex(slow.nic_with_port(2)).slowdown == 2);
  CHECK(slow.vertex(slow.nic_with_port(1)).slowdown == 1);
  CHECK(cluster.wired_node(5).spec().acs);
  CHECK_FALSE(cluster.seen_node(5).spec().acs);
}

TEST_CASE("seen faults change both") {
  const Cluster cluster = cluster_with_faults("dgx-h100", R"([{"device": "nic0", "speed": "100Gb/s"},
      {"node": 1, "device": "nic7", "down": true}, {"node": 1, "device": "sw1", "link": "gen3x8"},
      {"node": 1, "device": "gpu4", "nvlinks": 12}, {"node": 1, "gdr": false}])");
  CHECK(cluster.seen.size() == 2);
  for (const NodeGraph& node : {cluster.wired_node(1), cluster.seen_node(1)}) {
    CHECK(node.vertex(node.nic_with_port(0)).ports[0].speed.gbits() == 100);
    CHECK(node.nic_with_port(7) == kNoVertex);
    CHECK(node.vertex(node.vertex(node.nic_with_port(1)).parent).uplink == Uplink{3, 8});
    CHECK(node.nvlinks(node.gpu(4), node.nvswitch()) == 12);
    CHECK_FALSE(node.vertex(node.gpu(0)).gdr);
  }
  CHECK(cluster.seen_node(0).nic_with_port(7) != kNoVertex);
}

TEST_CASE("a mesh loses NVLinks evenly") {
  const Cluster cluster = cluster_with_faults("gh200-quad", R"([{"device": "gpu0", "nvlinks": 15}])");
  const NodeGraph& node = cluster.wired_node(0);
  for (const int peer : {1, 2, 3}) CHECK(node.nvlinks(node.gpu(0), node.gpu(peer)) == 5);
  CHECK(node.nvlinks(node.gpu(1), node.gpu(2)) == 6);
}

TEST_CASE("links that only seem to exist do not limit traffic") {
  const NodeGraph graph(parse_scenario(R"({"node": {"gpu": "h100-pcie", "sockets": [[
      {"pci_id": "104c:8232:0000:0000", "link": "gen1x1", "switch": ["gpu0"]},
      {"pci_id": "1000:c010:1000:a096", "switch": [{"pci_id": "1000:c010:1000:a096", "switch": [
          {"pci_id": "1000:c010:1000:a096", "switch": ["gpu1"]}]}]}]]}})")
                            .node);
  const Vertex& emulated = graph.vertex(graph.vertex(graph.gpu(0)).parent);
  CHECK(emulated.uplink == Uplink{1, 1});
  CHECK(emulated.wired_uplink == Uplink{5, 16});
  const Vertex& second_chip = graph.vertex(graph.vertex(graph.gpu(1)).parent);
  CHECK(second_chip.wired_uplink == second_chip.uplink);
  const Vertex& inner_level = graph.vertex(second_chip.parent);
  CHECK(inner_level.inside_parent);
  CHECK(inner_level.wired_uplink == Uplink{6, 32});
}
