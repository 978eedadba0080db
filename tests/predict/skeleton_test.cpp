#include "transport/skeleton/skeleton.hpp"

#include "predict/method.hpp"
#include "predict/planned_system.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

namespace {

struct SkeletonAndWhole {
  Duration on_skeleton;
  Duration on_whole;
  /// Of the links that the flows cross.
  double kept_share = 0;
  bool exact = false;
};

SkeletonAndWhole time_both_ways(const Scenario& scenario, Operation operation, Method method) {
  const Options options;
  const std::vector<Plan> plans{plan_for(scenario)};
  const std::vector<const Job*> jobs{&scenario.job};
  const ClusterLinks links(build_cluster(scenario), options.parameters, scenario.fabric.kind);
  const PlannedSystem system{scenario, plans, jobs, links, options};
  const Launch launch(system, {operation});
  Schedules schedules(plans, launch.shapes);
  const auto time_of = [&](const Flows& flows) {
    return FlowTimer(flows, Engine::Auto).run(schedules.works(system, launch, 0), method).front().time;
  };

  const Flows whole = schedules.flows(links, 0, {});
  SkeletonFinder finder(links, plans);
  const Skeleton& skeleton = finder.find(schedules.all(), true);
  schedules.keep_only(skeleton.domains);
  const Flows part = schedules.flows(links, 0, {.background = &skeleton.background});
  return {time_of(part), time_of(whole),
          static_cast<double>(part.cluster_ids.size()) / static_cast<double>(whole.cluster_ids.size()),
          skeleton.exact};
}

const Changes kSlowNic{{"/faults", R"([{"node": 133, "device": "nic0", "slowdown": 4}])"}};

}  // namespace

TEST_CASE("a skeleton takes about as long as the whole schedule") {
  const Changes thin_fabric{{"/fabric", R"({"layout": "tor", "routing": "ecmp", "oversubscription": 8})"}};
  Changes changes = GENERATE_COPY(Changes(), kSlowNic, thin_fabric);
  const auto [algorithm, collective] =
      GENERATE(std::pair("Tree", Collective::AllReduce), std::pair("Ring", Collective::AllGather),
               std::pair("Ring", Collective::Reduce), std::pair("PAT", Collective::ReduceScatter),
               std::pair("Ring", Collective::SendRecv));
  CAPTURE(algorithm, collective, changes.empty() ? "" : changes.front().first);
  changes.insert(changes.end(), {{"/job/devices", algorithm == std::string_view("PAT") ? "[0]" : "[0, 1]"},
                                 {"/job/env/NCCL_ALGO", algorithm},
                                 {"/job/root", "77"}});
  const auto times =
      time_both_ways(preset_with("dgx-a100", 1000, changes), {collective, kMiB * 256}, Method::Estimate);
  CHECK_FALSE(times.exact);
  CHECK(times.kept_share < 0.6);
  CHECK(times.on_skeleton.us() == Approx(times.on_whole.us()).epsilon(0.02));
}

TEST_CASE("SHARP and alltoall lose nothing on a few domains of each kind") {
  const Changes thin_fabric{{"/fabric", R"({"layout": "tor", "oversubscription": 4, "nodes_per_leaf": 4})"}};
  Changes changes = GENERATE_COPY(Changes(), kSlowNic, thin_fabric);
  const Collective collective = GENERATE(Collective::AllReduce, Collective::AllToAll);
  changes.insert(changes.end(), {{"/job/devices", "[0, 1]"},
                                 {"/fabric/sharp", "true"},
                                 {"/job/env/NCCL_COLLNET_ENABLE", "1"},
                                 {"/job/env/NCCL_ALGO", "CollNetChain"}});
  const auto times =
      time_both_ways(preset_with("dgx-a100", 150, changes), {collective, kMiB * 64}, Method::Folding);
  CHECK(times.exact);
  CHECK(times.on_skeleton.us() == Approx(times.on_whole.us()).epsilon(1e-4));
  // An alltoall's few domains still reach all the others.
  if (collective == Collective::AllReduce) CHECK(times.kept_share < 0.2);
}
