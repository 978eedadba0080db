#include "analysis/compare/compare.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

/// What a machine that is exactly `truth` would log.
MeasuredRun run_of_machine(const Scenario& truth,
                           const std::vector<Bytes>& sizes = {kKiB, kMiB * 256, kGiB, kGiB * 4}) {
  MeasuredRun run{.file = "run.log", .possible = {{truth.job.collective}}};
  for (int node = 0; node < truth.nodes; ++node) {
    for (const int device : truth.job.devices) {
      run.ranks.push_back({.rank = static_cast<int>(run.ranks.size()),
                           .host = fmt::format("host{:02}", node),
                           .device = device});
    }
  }
  for (const Row& row : Simulator(truth, {.engine = Engine::Fast}).sweep(truth.job.collective, sizes)) {
    run.rows.push_back({row.size, row.time});
  }
  return run;
}

MeasuredRun slowed_run(MeasuredRun run, double factor) {
  for (MeasuredRow& row : run.rows) row.time = row.time * factor;
  return run;
}

MeasuredRun run_on_pair(MeasuredRun run, int first, int second) {
  for (LoggedRank& rank : run.ranks)
    rank.host = fmt::format("host{:02}", rank.host == "host00" ? first : second);
  return run;
}

Comparison compared(const Scenario& system, const std::vector<MeasuredRun>& runs, double tolerance = 0.2) {
  return compare(system, {.runs = runs}, {.tolerance = tolerance}, {.engine = Engine::Fast});
}

}  // namespace

TEST_CASE("compare: the verdict rests on large sizes and the tolerance") {
  const Scenario system = load_scenario("dgx-a100");
  MeasuredRun run = run_of_machine(system);
  run.rows[0].time = run.rows[0].time * 5;
  CHECK(compared(system, {run}).verdict == Verdict::Healthy);
  CHECK(compared(system, {slowed_run(run, 1 / 0.81)}).verdict == Verdict::Healthy);
  CHECK(compared(system, {slowed_run(run, 1 / 0.79)}).verdict == Verdict::Degraded);
  CHECK(compared(system, {slowed_run(run, 1 / 0.79)}, 0.3).verdict == Verdict::Healthy);

  const MeasuredRun small = run_of_machine(system, {Bytes(0), kKiB, kMiB});
  CHECK(compared(system, {slowed_run(small, 1.3)}).verdict == Verdict::Healthy);
  CHECK(compared(system, {slowed_run(small, 3)}).verdict == Verdict::Degraded);
  CHECK(compared(system, {small}).runs[0].rows.size() == 3);

  const Comparison fast = compared(system, {slowed_run(run, 0.5)});
  CHECK(fast.runs[0].above_prediction);
  CHECK_THAT(join(texts_of(fast.notes.warnings)), ContainsSubstring("100% above the prediction"));
}

TEST_CASE("compare: a run that failed is never passed as healthy") {
  const Scenario system = load_scenario("dgx-a100");
  const MeasuredRun good = run_of_machine(system);
  MeasuredRun wrong = good;
  wrong.wrong_values = true;
  CHECK(compared(system, {wrong}).verdict == Verdict::Degraded);
  CHECK(compared(system, {good, MeasuredRun{.file = "died.log"}}).verdict == Verdict::Inconclusive);

  MeasuredRun unnamed = good;
  unnamed.possible = {{Collective::Gather}, {Collective::Scatter}};
  CHECK_THROWS_WITH(compared(system, {unnamed}), ContainsSubstring("--collective"));
  CHECK_THAT(join(texts_of(compared(system, {good, unnamed}).notes.warnings)),
             ContainsSubstring("--collective"));
}

TEST_CASE("compare: a simulated fault is found again") {
  const std::vector<Override> four{{"/nodes", "4"}};
  const std::vector<Override> spine{
      {"/nodes", "8"}, {"/fabric/layout", "tor"}, {"/fabric/nodes_per_leaf", "2"}};
  const auto [name, healthy, fault,
              cause] = GENERATE_COPY(table<std::string, std::vector<Override>, Override, std::string>({
      {"dgx-a100", four, {"/node/gdr", "false"}, "GPUDirect RDMA is off"},
      {"dgx-a100", four, {"/node/acs", "true"}, "ACS is on"},
      {"dgx-a100", four, {"/job/env/NCCL_IB_DISABLE", "\"1\""}, "TCP"},
      {"dgx-a100", four, {"/faults", R"([{"node": 1, "device": "nic2", "slowdown": 3}])"}, "3 times slower"},
      {"dgx-a100",
       four,
       {"/faults", R"([{"node": 1, "device": "nic2", "link": "gen4x4"}])"},
       "narrow PCIe link"},
      {"dgx-a100",
       four,
       {"/faults", R"([{"node": 1, "device": "nic2", "speed": "100Gb/s"}])"},
       "one NIC is slow"},
      {"scenarios/a100_hgx_4nodes.json",
       {},
       {"/faults", R"([{"node": 1, "device": "nic2", "down": true}])"},
       "missing"},
      {"scenarios/a100_hgx_4nodes_sharp.json", {}, {"/fabric/sharp", "false"}, "SHARP is not in use"},
      {"dgx-a100", spine, {"/fabric/routing", "ecmp"}, "ECMP"},
      {"dgx-a100", {}, {"/job/env/NCCL_P2P_DISABLE", "\"1\""}, "P2P between GPUs is off"},
      {"dgx-h100", {}, {"/job/env/NCCL_NVLS_ENABLE", "\"0\""}, "NVLS"},
  }));
  CAPTURE(cause);
  std::vector<Override> faulty = healthy;
  faulty.push_back(fault);
  const Comparison result =
      compared(load_scenario(name, healthy), {run_of_machine(load_scenario(name, faulty))}, 0.1);
  REQUIRE(result.verdict == Verdict::Degraded);
  const auto found = std::ranges::find_if(result.causes, [&, &part = cause](const Cause& each) {
    return each.cause.find(part) != std::string::npos;
  });
  REQUIRE(found != result.causes.end());
  CHECK((found == result.causes.begin() || std::ranges::count(found->look_alikes, 0) == 1));
  CHECK_THAT(found->confirm, ContainsSubstring("`"));
  CHECK(std::ranges::is_sorted(result.causes, std::greater<>(), &Cause::likelihood));
}

TEST_CASE("compare: causes that look alike are named so, and none is made up") {
  const Scenario system = load_scenario("scenarios/nics_flat.json", {{"/nodes", "4"}});
  MeasuredRun halved = slowed_run(run_of_machine(system), 2);
  const auto causes = compared(system, {halved}).causes;
  REQUIRE(causes.size() > 1);
  CHECK(!causes[0].look_alikes.empty());

  const Scenario one_node = load_scenario("dgx-a100");
  CHECK(compared(one_node, {slowed_run(run_of_machine(one_node), 2000)}).causes.empty());

  MeasuredRun staged =
      run_of_machine(load_scenario("scenarios/nics_flat.json", {{"/nodes", "4"}, {"/node/gdr", "false"}}));
  const auto blames_gdr = [&] {
    return std::ranges::any_of(compared(system, {staged}).causes, [](const Cause& cause) {
      return cause.cause.find("GPUDirect") != std::string::npos;
    });
  };
  CHECK(blames_gdr());
  staged.network.gdr = true;
  CHECK_FALSE(blames_gdr());

  // What the log shows is listed even where the model has its harm far off.
  staged = slowed_run(staged, 1.5);
  staged.network.gdr = false;
  CHECK(blames_gdr());
}

TEST_CASE("compare: TCP over a management interface is recognised") {
  const auto truth =
      load_scenario("scenarios/nics_flat.json", {{"/fabric/kind", "tcp"},
                                                 {"/node/nic_speed", "10Gb/s"},
                                                 {"/faults", R"([{"device": "nic1", "down": true}])"}});
  MeasuredRun run = run_of_machine(truth);
  run.network.sockets = true;
  const Comparison result = compared(load_scenario("scenarios/nics_flat.json"), {run});
  REQUIRE(result.causes.size() == 1);
  CHECK_THAT(result.causes[0].cause, ContainsSubstring("one interface of about 10 Gb/s"));
  CHECK_THAT(join(texts_of(result.notes.findings)), ContainsSubstring("show that it used TCP sockets"));
}

TEST_CASE("compare: pairwise runs over 64 hosts name the suspects") {
  const Scenario system = load_scenario("scenarios/nics_flat.json");
  const MeasuredRun good = run_of_machine(system);
  const auto suspects = [&](const std::vector<int>& offsets, int stride, const std::vector<int>& bad) {
    std::vector<MeasuredRun> runs;
    for (const int offset : offsets) {
      for (int host = 0; host < 64; host += stride) {
        const int partner = (host + offset) % 64;
        const bool slow = std::ranges::count(bad, host) + std::ranges::count(bad, partner) > 0;
        runs.push_back(run_on_pair(slowed_run(good, slow ? 2 : 1), host, partner));
      }
    }
    return join(compared(system, runs).suspect_hosts);
  };
  CHECK(suspects({1}, 1, {7, 41}) == "host07, host41");
  CHECK(suspects({1, 9}, 1, {7, 8, 9}) == "host07, host08, host09");
  CHECK(suspects({1}, 2, {7}) == "host06, host07");
  CHECK(suspects({1}, 1, {}).empty());

  // Both hosts are well with other partners, so the path between them is at fault.
  CHECK(compared(system,
                 {run_on_pair(slowed_run(good, 2), 0, 1), run_on_pair(good, 0, 2), run_on_pair(good, 1, 2)})
            .suspect_hosts.empty());
  // A run inside a host does not clear its NICs.
  const MeasuredRun alone = run_of_machine(load_scenario("scenarios/nics_flat.json", {{"/nodes", "1"}}));
  CHECK(join(compared(system, {alone, run_on_pair(slowed_run(good, 2), 0, 1), run_on_pair(good, 1, 2)})
                 .suspect_hosts) == "host00");
}
