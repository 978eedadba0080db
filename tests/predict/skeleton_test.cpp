#include "transport/skeleton.hpp"

#include "predict/planned_system.hpp"
#include "sim/fast/fast.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

TEST_CASE("a tree's skeleton takes as long as the whole tree") {
  const Changes healthy;
  const Changes slow_nic{{"/faults", R"([{"node": 333, "device": "nic0", "slowdown": 4}])"}};
  const Changes thin_fabric{{"/fabric", R"({"layout": "tor", "routing": "ecmp", "oversubscription": 8})"}};
  Changes changes = GENERATE_COPY(healthy, slow_nic, thin_fabric);
  changes.insert(changes.end(), {{"/job/devices", "[0, 1]"}, {"/job/env/NCCL_ALGO", "Tree"}});
  const Scenario scenario = preset_with("dgx-a100", 1200, changes);
  const Options options;
  const std::vector<Plan> plans{plan_for(scenario)};
  const ClusterLinks links(build_cluster(scenario), options.parameters, scenario.fabric.kind);
  const PlannedSystem system{scenario, plans, links, options};
  const Launch launch(system, {{Collective::AllReduce, kMiB * 256}});
  Schedules schedules(plans, launch.shapes);
  const auto time_of = [&](const Flows& flows) {
    const sim::GraphWork works = flows.works(schedules.works(system, launch, 0));
    return sim::FastEngine(flows.graph).run(works, flows.first_groups).front().time.us();
  };

  const Flows whole = schedules.flows(links, 0, {});
  const Skeleton skeleton = find_skeleton(links, *schedules.job(0)).value_or(Skeleton());
  REQUIRE(!skeleton.domains.front().empty());
  schedules.job(0)->keep_only(skeleton.domains);
  const Flows part = schedules.flows(links, 0, {.skeleton_loads = &skeleton.fabric_loads});
  CHECK(part.graph.flow_count() * 2 < whole.graph.flow_count());
  CHECK(time_of(part) == Approx(time_of(whole)).epsilon(0.02));
}
