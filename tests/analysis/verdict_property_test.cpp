// Plants each fault of the catalogue, runs the acceptance plan on the result, and judges the logs.
#include <algorithm>

#include "analysis/accept/accept.hpp"
#include "analysis/compare/compare.hpp"
#include "analysis/faults/loss.hpp"
#include "core/text.hpp"
#include "input/scenario/load.hpp"
#include "spec/switch_graph.hpp"
#include "tests/support/catch.hpp"
#include "topology/fabric/cabling.hpp"
#include "topology/fabric/switch_faults.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

constexpr const char* kOrderedCluster = R"({
  "node": {"gpu": "h100-sxm5-80gb", "cpu": "amd-genoa", "nic_speed": "400Gb/s", "nvlink": {"kind": "nvswitch"},
           "bios": {"numa_per_socket": 2},
           "sockets": [[{"switch": ["gpu0", "nic0"]}, {"switch": ["gpu1", "nic1"]}]]},
  "hosts": "gpu[0-5]", "fabric": {"nodes_per_leaf": 3, "sharp": true}})";

Scenario with_planted_fault(Scenario cluster, const FaultFamily& family, std::optional<int> node) {
  family.degrees[family.named_degree].apply(cluster, {node});
  for (Fault& fault : cluster.faults) {
    if (fault.node) fault.host = cluster.hosts[*std::exchange(fault.node, std::nullopt)];
  }
  return cluster;
}

/// What ibnetdiscover would show of it.
std::shared_ptr<const SwitchGraph> dump_of_machine(const Scenario& machine) {
  auto graph = std::make_shared<SwitchGraph>(*machine.fabric.graph);
  graph->trunks = SwitchFaults(*graph, machine.faults).working(graph->trunks);
  for (const Fault& fault : machine.faults) {
    for (SwitchGraph::Host& host : graph->hosts) {
      const auto cable = std::ranges::find(host.cables, fault.device, &SwitchGraph::HostCable::adapter);
      if (cable == host.cables.end() || (!fault.host.empty() && fault.host != host.name)) continue;
      cable->rate = fault.speed.value_or(cable->rate);
      if (fault.down) host.cables.erase(cable);
    }
  }
  return graph;
}

/// A run that NCCL cannot start has no rows.
MeasuredRun log_of_test(const AcceptanceTest& test, const NodeList& nodes, const Scenario& machine,
                        Predictor& predictor) {
  Scenario job = machine;
  job.job = test.scenario.job;
  for (const auto& [name, value] : machine.job.env) job.job.env[name] = value;
  job.nodes = static_cast<int>(nodes.size());
  job.hosts.clear();
  const auto split = job.job.env.find("NCCL_TESTS_SPLIT");
  const int groups = split == job.job.env.end() ? 1 : std::stoi(split->second.substr(4));
  MeasuredRun run{.file = test.name, .possible = {{job.job.collective}}};
  run.launch.env = test.scenario.job.env;
  for (const int node : nodes) {
    job.hosts.push_back(machine.hosts[node]);
    for (const int device : job.job.devices) {
      const int rank = static_cast<int>(run.ranks.size());
      run.ranks.push_back(
          {.rank = rank, .group = rank % groups, .host = machine.hosts[node], .device = device});
    }
  }
  if (const auto row = predictor.try_run(job, test.expected.size, Engine::Fast))
    run.rows.push_back({row->size, row->time});
  return run;
}

JobLogs logs_of_plan(const AcceptancePlan& plan, const Scenario& machine, Predictor& predictor) {
  JobLogs logs;
  for (const AcceptanceTest& test : plan.tests) {
    for (const auto& round : test.rounds) {
      for (const NodeList& nodes : round) logs.runs.push_back(log_of_test(test, nodes, machine, predictor));
    }
  }
  return logs;
}

}  // namespace

TEST_CASE("every fault, on one host and on all, with and without the dump, is caught or listed") {
  const Options fast{.engine = Engine::Fast, .search_cache = make_search_cache()};
  const CompareRequest request{.pass_marks = true, .with_causes = false};
  const Scenario ordered = parse_scenario(kOrderedCluster);
  const AcceptancePlan plan = plan_acceptance(ordered, fast);
  Scenario sound = ordered;
  sound.fabric.graph = cabling_of(ordered).graph;
  Predictor predictor(fast);
  REQUIRE(compare(sound, logs_of_plan(plan, sound, predictor), request, fast).verdict == Verdict::Healthy);

  std::vector<TestPoint> tests;
  tests.reserve(plan.tests.size());
  for (const AcceptanceTest& test : plan.tests) tests.push_back({&test.scenario, test.expected.size});
  const std::vector<FaultFamily> families = named_faults(tests, predictor);
  REQUIRE(families.size() > 15);
  int shown_by_dump = 0;
  for (const FaultFamily& family : families) {
    for (const std::optional<int> node : {std::optional(1), std::optional<int>()}) {
      if (!node && !is_of_one_host(family.scope)) continue;
      CAPTURE(family.name, node.has_value());
      const auto names_it = [&](const std::string& text) { return text.starts_with(family.name); };
      const Scenario machine = with_planted_fault(sound, family, node);
      const JobLogs logs = logs_of_plan(plan, machine, predictor);
      Scenario dumped = ordered;
      dumped.fabric.graph = dump_of_machine(machine);
      const bool dump_shows_it = *dumped.fabric.graph != *sound.fabric.graph;
      shown_by_dump += dump_shows_it ? 1 : 0;
      for (const Scenario* system : {&ordered, &std::as_const(dumped)}) {
        const Comparison result = compare(*system, logs, request, fast);
        if (system == &dumped && dump_shows_it) CHECK(result.verdict == Verdict::Degraded);
        if (result.verdict != Verdict::Healthy) continue;
        CHECK(std::ranges::any_of(result.undetected, names_it));
        CHECK(std::ranges::any_of(plan.undetected, names_it));
      }
    }
  }
  // A NIC down, one port and all ports slow, each on one host and on all; one leaf's uplinks, and all.
  CHECK(shown_by_dump == 8);
}

TEST_CASE("every fault of hardware or of a setting has a name, and so is held to that") {
  const Scenario system = parse_scenario(kOrderedCluster);
  Predictor predictor({});
  for (const FaultFamily& family : fault_catalog({&system, kGiB}, predictor)) {
    CAPTURE(family.code);
    CHECK(family.name.empty() == (family.code.starts_with("release") || family.repair != nullptr));
  }
}
