#include "predict/system.hpp"

#include "core/mapped.hpp"
#include "predict/planned_system.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

namespace {

PlacedJob job_on_nodes(const Job& job, std::initializer_list<int> nodes) {
  Communicator gpus;
  for (const int node : nodes) {
    for (const int gpu : job.devices) gpus.push_back({node, gpu});
  }
  return {job, {gpus}};
}

}  // namespace

TEST_CASE("jobs on one system keep their own settings, and slow each other only where they meet") {
  const Scenario scenario = preset_with(
      "dgx-h100", 4, {{"/fabric", R"({"layout": "tor", "nodes_per_leaf": 2, "oversubscription": 8})"}});
  const auto system = std::make_shared<System>(scenario, Parameters());
  Job on_trees = scenario.job;
  on_trees.env["NCCL_ALGO"] = "Tree";
  const auto run = [&](const std::vector<PlacedJob>& jobs) {
    return Simulator(system, jobs, {})
        .run_each(std::vector(jobs.size(), Operation{Collective::AllReduce, kMiB * 256}));
  };

  const std::vector<Row> apart = run({job_on_nodes(scenario.job, {0, 1}), job_on_nodes(on_trees, {2, 3})});
  CHECK(apart[0].choice.algorithm != Algorithm::Tree);
  CHECK(apart[1].choice.algorithm == Algorithm::Tree);
  CHECK(apart[0].time.us() == Approx(run({job_on_nodes(scenario.job, {0, 1})})[0].time.us()).epsilon(0.01));

  const Duration across_leaves = run({job_on_nodes(on_trees, {0, 2})})[0].time;
  CHECK(run({job_on_nodes(on_trees, {0, 2}), job_on_nodes(on_trees, {1, 3})})[0].time / across_leaves ==
        Approx(2).epsilon(0.1));
}

TEST_CASE("a route has its hops in order") {
  const Scenario scenario = preset_with(
      "dgx-h100", 2, {{"/fabric", R"({"nodes_per_leaf": 1, "routing": "static"})"}, {"/job/devices", "[0]"}});
  const std::vector<Plan> plans{plan_for(scenario)};
  const System system(scenario, Parameters());
  const ClusterLinks& links = system.links(scenario.fabric.kind);
  const Flows flows = Schedules(plans, {Shape()}).flows(links, 0, {.label = true});
  const auto wire = static_cast<sim::FlowId>(std::ranges::find(flows.labels, true, &FlowLabel::wire) -
                                             flows.labels.begin());
  auto hops = mapped(flows.graph.links(wire), [&](const sim::LinkUse& use) {
    const LinkInfo link = links.info(flows.cluster_ids[use.link]);
    return std::pair(link.kind, link.node);
  });
  hops.erase(std::unique(hops.begin(), hops.end()), hops.end());
  using enum ResourceKind;
  const decltype(hops) expected{{Pcie, 0}, {Nic, 0}, {Fabric, -1}, {Nic, 1}, {Pcie, 1}};
  CHECK(hops == expected);
}

TEST_CASE("one long replay reports its progress on the way") {
  std::vector<double> shares;
  const Options options{.engine = GENERATE(Engine::Replay, Engine::SimGrid),
                        .progress = [&](double share) { shares.push_back(share); }};
  const Row row = Simulator(preset_with("dgx-a100", 1), options).run({Collective::AllGather, kGiB * 32});
  REQUIRE(row.transfers > 50'000);
  CHECK(std::ranges::is_sorted(shares));
  CHECK(std::ranges::any_of(shares, [](double share) { return share > 0.1 && share < 0.9; }));
  CHECK(shares.back() == Approx(1));
}
