#include "input/scenario/load.hpp"
#include "models/nvlink/links.hpp"
#include "models/nvlink/nvls.hpp"
#include "tests/models/segments.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

TEST_CASE("regression: NVLinks deliver what NCCL's maintainers say they do") {
  const Parameters parameters;
  const NodeSpec h100 = load_scenario("dgx-h100").node;
  CHECK(nvlink_switched_rate(parameters, load_scenario("dgx-a100").node.gpu, 12).gbytes() ==
        Approx(235).epsilon(0.05));
  CHECK(nvlink_switched_rate(parameters, h100.gpu, 18).gbytes() == Approx(370).epsilon(0.05));
  CHECK(nvls_rate(parameters, h100, 18) < nvlink_switched_rate(parameters, h100.gpu, 18));
}

TEST_CASE("a mesh joins only some pairs, and NVSwitches all") {
  const auto links_between = [](const std::string& preset, int to, LinkRole role) {
    LinkList links;
    NvlinkRoutes routes;
    routes.add_links(NodeGraph(load_scenario(preset).node), Parameters(), links);
    return testing::count_links(routes.between(0, to).value_or(Segment()), links, role);
  };
  CHECK(links_between("dgx-1v", 1, LinkRole::NvlinkBetweenGpus) == 1);
  CHECK(links_between("dgx-1v", 5, LinkRole::NvlinkBetweenGpus) == 0);
  CHECK(links_between("dgx-a100", 5, LinkRole::NvlinkToSwitch) == 2);
}
