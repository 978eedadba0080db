#include "topology/fabric/fat_tree.hpp"

#include <set>

#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

FatTree h100_fabric(int nodes, const std::string& fabric) {
  return FatTree(build_cluster(
      load_scenario("dgx-h100", {{"/nodes", std::to_string(nodes), "test"}, {"/fabric", fabric, "test"}})));
}

std::vector<FabricUse> path_of(const Fabric& fabric, PortRef from, PortRef to, std::uint64_t queue_pair = 0) {
  std::vector<FabricUse> links;
  fabric.add_path(from, to, queue_pair, links);
  return links;
}

}  // namespace

TEST_CASE("a fabric grows from one switch to three levels") {
  CHECK(h100_fabric(8, R"({"layout": "tor"})").levels() == 1);
  CHECK(h100_fabric(256, "{}").levels() == 2);
  const FatTree large = h100_fabric(1024, "{}");
  CHECK(large.levels() == 3);
  CHECK(large.meeting_level({0, 0}, {31, 0}) == 1);
  CHECK(large.meeting_level({0, 0}, {0, 1}) == 2);
  CHECK(large.meeting_level({0, 0}, {1000, 0}) == 3);
}

TEST_CASE("oversubscription thins a leaf's uplinks") {
  const FatTree fabric = h100_fabric(16, R"({"layout": "tor", "nodes_per_leaf": 4, "oversubscription": 4})");
  CHECK(path_of(fabric, {0, 0}, {3, 5}, 0).empty());
  const std::vector<FabricUse> path = path_of(fabric, {0, 0}, {4, 0}, 0);
  REQUIRE(path.size() == 2);
  CHECK(fabric.line_rate(path.front().link).gbits() == Approx(4 * 8 * 400 / 4));
}

TEST_CASE("static routing follows the destination, and ECMP the queue pair") {
  const auto paths_taken = [](const std::string& routing) {
    const FatTree fabric = h100_fabric(64, R"({"routing": ")" + routing + "\"}");
    std::set<int> uplinks;
    for (std::uint64_t queue_pair = 0; queue_pair < 400; ++queue_pair)
      uplinks.insert(path_of(fabric, {0, 0}, {40, 0}, queue_pair).front().link);
    return uplinks.size();
  };
  CHECK(paths_taken("static") == 1);
  CHECK(paths_taken("ecmp") == 32);
}
