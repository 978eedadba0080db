#include "input/scenario/load.hpp"
#include "models/pcie/links.hpp"
#include "models/pcie/routes.hpp"
#include "tests/models/segments.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

using testing::count_links;

namespace {

struct PcieNode {
  explicit PcieNode(const NodeSpec& spec) : graph(spec), routes(graph, Parameters()) {
    for (VertexId id = 0; id < std::ssize(graph.vertices()); ++id) {
      if (graph.vertex(id).parent != kNoVertex) routes.add_uplink(id, links);
    }
    routes.add_sockets(links);
  }
  [[nodiscard]] int crossings(int from, int to, LinkRole role) const {
    return count_links(routes.peer_to_peer(graph.gpu(from), graph.gpu(to)), links, role);
  }

  NodeGraph graph;
  PcieRoutes routes;
  LinkList links;
};

}  // namespace

TEST_CASE("PCIe line rates follow generation and width") {
  CHECK(pcie_line_rate({2, 16}).gbytes() == Approx(8));
  CHECK(pcie_line_rate({3, 16}).gbytes() == Approx(15.75).epsilon(1e-3));
  CHECK(pcie_line_rate({5, 8}).gbytes() == Approx(31.5).epsilon(1e-3));
  CHECK(PcieModel(Parameters(), NodeSpec()).dma_rate({4, 16}).gbytes() == Approx(24).epsilon(0.05));
}

TEST_CASE("neighbours on a switch meet there, unless ACS sends them through the root port") {
  NodeSpec spec = load_scenario("dgx-a100").node;
  CHECK(PcieNode(spec).crossings(0, 1, LinkRole::RootPort) == 0);
  CHECK(PcieNode(spec).crossings(0, 7, LinkRole::BetweenSockets) == 1);
  spec.acs = true;
  CHECK(PcieNode(spec).crossings(0, 1, LinkRole::RootPort) == 2);
}

TEST_CASE("staging passes host memory on the way in and on the way out") {
  const PcieNode node(load_scenario("dgx-a100").node);
  const Segment staged =
      node.routes.through_host_memory(node.graph.gpu(0), node.graph.gpu(1), Protocol::Simple);
  CHECK(count_links(staged, node.links, LinkRole::HostMemory) == 2);
  CHECK(staged.load_latency > PcieModel(Parameters(), NodeSpec()).load_latency(0));
  CHECK(node.routes.store_to_host(node.graph.gpu(0), node.graph.gpu(1)).load_latency == Duration());
  for (const bool gdr : {false, true}) {
    Segment read;
    node.routes.add_read_by_nic(read, node.graph.gpu(0), node.graph.nic_with_port(0), gdr);
    CHECK(count_links(read, node.links, LinkRole::HostMemory) == (gdr ? 0 : 1));
  }
}
