#include "workloads/step.hpp"

#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

/// Tensor parallel inside each of four nodes, data parallel across them.
Workload small_workload(const std::vector<Override>& changes = {}) {
  const char* text = R"({"parallel": {"tp": 8, "dp": 4, "pp": 1}, "compute_ms": 500,
    "ops": [{"group": "tp", "collective": "all_gather", "size": "64M", "count": 100},
            {"group": "dp", "collective": "all_reduce", "size": "256M", "count": 10, "overlap": 0.8},
            {"group": "pp", "collective": "sendrecv", "size": "16M", "count": 8}]})";
  return read_workload(JsonValue::parse(text, "workload", changes));
}

Scenario step_cluster(const std::vector<Override>& changes = {}) {
  return load_scenario("scenarios/a100_hgx_4nodes.json", changes);
}

std::vector<Override> sharp_on_nodes(int nodes) {
  return {
      {"/fabric/sharp", "true"}, {"/job/env/NCCL_COLLNET_ENABLE", "1"}, {"/nodes", std::to_string(nodes)}};
}

}  // namespace

TEST_CASE("a step is compute plus what does not hide under it", "[step]") {
  const StepResult result = simulate_step(step_cluster(), small_workload());
  const auto& ops = result.timing.ops;
  const Row alone =
      Simulator(load_scenario("scenarios/a100_hgx.json")).run({Collective::AllGather, kMiB * 64});
  CHECK(ops.at(0).total.us() == Approx(100 * alone.time.us()).epsilon(0.1));
  CHECK(ops.at(0).exposed == ops.at(0).total);
  CHECK(ops.at(1).exposed.ms() == Approx(0.2 * ops.at(1).total.ms()));
  CHECK(ops.at(2).total == Duration());
  CHECK(result.timing.step.ms() == Approx(500 + ops.at(0).exposed.ms() + ops.at(1).exposed.ms()));
  CHECK_FALSE(result.without_sharp);
}

TEST_CASE("no more hides than there is compute", "[step]") {
  const StepResult result = simulate_step(step_cluster(), small_workload({{"/compute_ms", "5"}}));
  CHECK(result.timing.step.ms() ==
        Approx((result.timing.ops.at(0).total + result.timing.ops.at(1).total).ms()));
  CHECK_THAT(result.notes.warnings.back().text, ContainsSubstring("the rest is exposed"));
}

TEST_CASE("the groups of an axis contend for NICs and for the spine", "[step]") {
  const auto data_parallel_ms = [](const Scenario& scenario) {
    return simulate_step(scenario, small_workload()).timing.ops.at(1).total.ms();
  };
  const double nic_each = data_parallel_ms(step_cluster());
  const Scenario nic_per_pair =
      load_scenario("scenarios/a100_hgx_4nodes_sharp.json", {{"/fabric/sharp", "false"}});
  CHECK(data_parallel_ms(nic_per_pair) == Approx(2 * nic_each).epsilon(0.15));
  const Override thin_spine{"/fabric", R"({"layout": "tor", "nodes_per_leaf": 1, "oversubscription": 4})"};
  CHECK(data_parallel_ms(step_cluster({thin_spine})) > 3 * nic_each);
}

TEST_CASE("SHARP shortens the reductions that cross nodes and nothing else", "[step]") {
  const Workload workload = small_workload({{"/parallel/dp", "16"}});
  const StepResult result = simulate_step(step_cluster(sharp_on_nodes(16)), workload, {.threads = 2});
  const StepTiming plain = result.without_sharp.value_or(StepTiming());
  CHECK(plain.step == simulate_step(step_cluster({{"/nodes", "16"}}), workload).timing.step);
  CHECK(result.timing.ops.at(0).total == plain.ops.at(0).total);
  CHECK(result.timing.ops.at(1).sharp_communicators == 8);
  CHECK(result.timing.ops.at(1).total < plain.ops.at(1).total * 0.8);
  CHECK(result.timing.step < plain.step);
}

TEST_CASE("SHARP trees under different leaves do not slow each other", "[step]") {
  const auto reduction_ms = [](int stages) {
    std::vector<Override> cluster = sharp_on_nodes(4 * stages);
    cluster.push_back({"/fabric/nodes_per_leaf", "4"});
    const auto reduction =
        simulate_step(step_cluster(cluster), small_workload({{"/parallel/pp", std::to_string(stages)}}))
            .timing.ops.at(1);
    CHECK(reduction.sharp_communicators == 8 * stages);
    return reduction.total.ms();
  };
  CHECK(reduction_ms(3) == Approx(reduction_ms(1)).epsilon(0.02));
}

TEST_CASE("groups beyond a switch's limit on trees go without SHARP, and the step waits for them", "[step]") {
  std::vector<Override> one_switch = sharp_on_nodes(4);
  one_switch.push_back({"/fabric/layout", "tor"});
  const StepResult result = simulate_step(step_cluster(one_switch), small_workload());
  const StepTiming::Op& reduction = result.timing.ops.at(1);
  CHECK(reduction.sharp_communicators > 0);
  CHECK(reduction.sharp_communicators < 8);
  CHECK(reduction.total.ms() ==
        Approx(result.without_sharp.value_or(StepTiming()).ops.at(1).total.ms()).epsilon(0.1));
}

TEST_CASE("a buffer larger than the GPU's memory gets a warning", "[step]") {
  const StepResult result = simulate_step(step_cluster(), small_workload({{"/ops/0/size", "128G"}}));
  CHECK_THAT(result.notes.warnings.at(0).text, ContainsSubstring("128 GiB does not fit"));
}

TEST_CASE("a workload must have a rank for every GPU", "[step]") {
  CHECK_THROWS_WITH(simulate_step(step_cluster({{"/nodes", "2"}}), small_workload()),
                    ContainsSubstring("workload: /parallel") && ContainsSubstring("pass --nodes 4"));
  CHECK_THROWS_WITH(simulate_step(step_cluster(), small_workload({{"/parallel/tp", "3"}})),
                    ContainsSubstring("12 GPUs"));
}
