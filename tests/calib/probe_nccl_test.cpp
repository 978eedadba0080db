// The probe's runs of NCCL, with a script in place of the process that needs GPUs.
#include <cstdlib>
#include <sstream>

#include "calib/evidence/evidence.hpp"
#include "calib/probe/nccl/suite.hpp"
#include "calib/probe/nccl/wire.hpp"
#include "input/link_tools/probe_curves.hpp"
#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace std::chrono_literals;

namespace {

constexpr probe::NcclHost kLoneGpu{
    .version = 23007, .gpus = 1, .multiprocessors = 132, .sm = 90, .cores = 16};
constexpr probe::NcclHost kEightGpus{
    .version = 22707, .gpus = 8, .multiprocessors = 132, .sm = 90, .nvlink = true};

/// `before_each` runs ahead of each collective's rows, with its name in $each.
std::string worker_script(const std::string& before_each = ":") {
  return "echo ready; shift 3; for each; do " + before_each +
         "; echo row 1024 20; echo row 1048576 40.5; echo done; done";
}

probe::Samples probed_with(const probe::NcclHost& host, const std::string& script,
                           std::chrono::milliseconds for_all = 600s) {
  probe::Samples samples;
  samples.identity.gpus.assign(host.gpus,
                               {.name = "NVIDIA H100 80GB HBM3", .bus_id = "0000:00:06.0", .sm = host.sm});
  samples.series = {{.test = "launch", .link = "self", .us = {4}}};
  std::ostringstream progress;
  measure_nccl(host,
               {{"/bin/sh", "-c", script, "worker"}, std::chrono::steady_clock::now() + for_all, 60s, 2s},
               samples, progress);
  return samples;
}

std::size_t planned_curves(const probe::NcclHost& host) {
  std::size_t count = 0;
  for (const auto& run : plan_nccl_runs(host)) count += run.collectives.size();
  return count;
}

}  // namespace

TEST_CASE("A brief probe times one all_reduce, with the variables that steer it and no others") {
  probe::NcclHost host = kEightGpus;
  host.brief = true;
  setenv("NCCL_ALGO", "Tree", 1);
  setenv("NCCL_DEBUG_FILE", "nccl.log", 1);
  const probe::Samples samples = probed_with(
      host, R"([ "$3 $NCCL_ALGO $NCCL_DEBUG_FILE" = "brief Tree " ] || exit; )" + worker_script());
  unsetenv("NCCL_ALGO");
  unsetenv("NCCL_DEBUG_FILE");
  REQUIRE(samples.nccl.curves.size() == 1);
  CHECK(samples.nccl.curves[0].collective == "all_reduce");
  CHECK(samples.skipped.empty());
  host.gpus = 1;
  CHECK(plan_nccl_runs(host).empty());
}

TEST_CASE("The probe plans only runs that the host can finish intact") {
  probe::NcclHost small = kLoneGpu;
  small.multiprocessors = 40;
  REQUIRE_FALSE(plan_nccl_runs(small).empty());
  for (const auto& run : plan_nccl_runs(small)) {
    CHECK(run.ranks_per_gpu * std::stoi(run.variables.at("NCCL_MAX_NCHANNELS")) <= 40);
  }
  const auto runs_with = [](const probe::NcclHost& host, const std::string& word) {
    return std::ranges::count_if(plan_nccl_runs(host),
                                 [&](const auto& run) { return run.name.find(word) != std::string::npos; });
  };
  probe::NcclHost over_pcie = kEightGpus;
  over_pcie.nvlink = false;
  for (const auto* word : {"LL128", "NVLS"}) {
    CHECK(runs_with(kEightGpus, word) > 0);
    CHECK(runs_with(over_pcie, word) == 0);
  }
}

TEST_CASE("A lone GPU with an older NCCL is skipped, with the reason") {
  probe::NcclHost host = kLoneGpu;
  host.version = 22803;
  const auto samples = probed_with(host, worker_script());
  CHECK(samples.nccl.curves.empty());
  CHECK_THAT(samples.skipped.at(0), ContainsSubstring("needs NCCL 2.30 or later, and this is 2.28.3"));
}

TEST_CASE("A run that hangs is ended, and a second process finishes it") {
  const ScratchFolder folder;
  const std::string once = "[ $each = broadcast ] && mkdir '" + (folder.path() / "hung").string() +
                           "' && echo row 8 1 && exec sleep 600";
  const auto samples = probed_with(kLoneGpu, worker_script(once));
  CHECK(exists(folder.path() / "hung"));
  CHECK(samples.skipped.empty());
  CHECK(samples.nccl.curves.size() == planned_curves(kLoneGpu));
  for (const auto& curve : samples.nccl.curves) CHECK(curve.rows.size() == 2);
}

TEST_CASE("A wrong result costs its curve, and is reported") {
  const auto samples = probed_with(
      kLoneGpu, worker_script(R"([ $each = alltoall ] && echo row 8 1 && echo error '"wrong"' && exit)"));
  for (const auto& curve : samples.nccl.curves) CHECK(curve.collective != "alltoall");
  CHECK(samples.nccl.curves.size() == planned_curves(kLoneGpu) - samples.skipped.size());
  CHECK_THAT(JsonValue::parse(to_json(samples), "samples").at("skipped").items().at(0).as_string(),
             ContainsSubstring("Ring Simple stopped at alltoall: \"wrong\""));
}

TEST_CASE("The probe stops when NCCL keeps failing, and when its time is up") {
  const auto failed = probed_with(kLoneGpu, "echo 'host:1 NCCL WARN no memory'");
  CHECK_THAT(failed.skipped.at(0), ContainsSubstring("its process died (NCCL WARN no memory)"));
  CHECK_THAT(failed.skipped.at(3), ContainsSubstring("those before them failed"));
  const auto late = probed_with(kLoneGpu, "exec sleep 600", 200ms);
  CHECK_THAT(late.skipped.back(), ContainsSubstring("the time was up"));
}

TEST_CASE("Of the user's variables, a run keeps and records only those that a machine may need") {
  setenv("NCCL_P2P_DISABLE", "1", 1);
  setenv("NCCL_BUFFSIZE", "65536", 1);
  const auto samples =
      probed_with(kEightGpus, worker_script(R"([ "$NCCL_P2P_DISABLE$NCCL_BUFFSIZE" = 1 ] || exit)"));
  unsetenv("NCCL_P2P_DISABLE");
  unsetenv("NCCL_BUFFSIZE");
  // LL128 and NVLS need the NVLinks that this variable takes away.
  probe::NcclHost over_pcie = kEightGpus;
  over_pcie.nvlink = false;
  REQUIRE(samples.nccl.curves.size() == planned_curves(over_pcie));
  CHECK(samples.nccl.curves[0].run.variables == probe::Environment{{"NCCL_P2P_DISABLE", "1"}});
}

TEST_CASE("Every run across eight GPUs becomes a curve on one node of the system") {
  const EvidenceFile file{"samples", to_json(probed_with(kEightGpus, worker_script()))};
  const auto curves_on = [&](const std::optional<Scenario>& system, Notes& notes) {
    const Evidence evidence = gather_evidence({file}, system);
    notes = evidence.notes;
    return static_cast<std::size_t>(
        std::ranges::count(evidence.observations, Observation::Kind::Curve, &Observation::kind));
  };
  Notes notes;
  const Scenario cluster = load_scenario("dgx-h100", {{"/nodes", "4", "test"}});
  CHECK(curves_on(cluster, notes) == planned_curves(kEightGpus));
  const Scenario first =
      read_probe_curves(JsonValue::parse(file.text, file.name), cluster, notes).at(0).scenario;
  CHECK(first.nodes == 1);
  CHECK(first.job.threads_per_process == 8);
  CHECK(first.job.nccl == NcclVersion{2, 27});
  CHECK(first.job.env.at("NCCL_GRAPH_REGISTER") == "0");

  CHECK(curves_on(load_scenario("dgx-h100", {{"/node/nvlink/kind", "none", "test"}}), notes) ==
        planned_curves(kEightGpus) - 1);
  CHECK(notes.has("samples-unused"));
  CHECK(curves_on(std::nullopt, notes) == 0);
  CHECK_THAT(notes.warnings.at(1).text, ContainsSubstring("name the SYSTEM"));
}

TEST_CASE("Emulated nodes run where NCCL and the cores allow, and their failure costs no other run") {
  const auto emulated = [](const probe::Samples& samples) {
    return std::ranges::count_if(
        samples.nccl.curves, [](const auto& curve) { return curve.run.wire != probe::WireMemory::NoWire; });
  };
  probe::NcclHost host = kEightGpus;
  const auto old = probed_with(host, worker_script());
  CHECK(emulated(old) == 0);
  CHECK_THAT(old.skipped.at(0), ContainsSubstring("need NCCL 2.30"));

  host.version = 23007;
  host.cores = 4;
  const auto two_nodes = probed_with(host, worker_script());
  CHECK(emulated(two_nodes) == 9);
  CHECK_THAT(two_nodes.skipped.at(0), ContainsSubstring("4 nodes need 8 CPU cores"));

  host.cores = 8;
  const auto no_gdr = probed_with(host, "[ $3 = wire-gpu ] && echo error no GDR && exit; " + worker_script());
  CHECK(emulated(no_gdr) == 2);
  CHECK(no_gdr.nccl.curves.size() == old.nccl.curves.size() + 2);
  REQUIRE(no_gdr.skipped.size() == 1);
}

TEST_CASE("A run of emulated nodes is predicted on its wire, whatever the real network is like") {
  const EvidenceFile file{"samples", to_json(probed_with(kLoneGpu, worker_script()))};
  const Evidence evidence =
      gather_evidence({file}, load_scenario("dgx-h100", {{"/fabric/kind", "roce", "test"}}));
  const auto curve = std::ranges::find(
      evidence.observations, "all_reduce, 4 emulated nodes, 1 channel, Ring Simple", &Observation::name);
  REQUIRE(curve != evidence.observations.end());
  const auto predicted_with = [&](const char* name, double value) {
    Parameters parameters;
    parameters.set(name, value);
    return curve->predict_all(parameters, Fidelity::Exact).front();
  };
  const Prediction usual = predicted_with("infiniband.switch_latency", 0.15);
  for (const char* name : {"infiniband.switch_latency", "infiniband.latency", "infiniband.credit_latency",
                           "infiniband.flush_latency", "infiniband.efficiency"}) {
    CHECK(predicted_with(name, 0.5).time == usual.time);
  }
  CHECK(predicted_with("reference.emulated_gdr_latency", 50).time > usual.time);
  CHECK(predicted_with("infiniband.message_cost", 50).time > usual.time);
  CHECK(usual.errors.empty());
}

TEST_CASE("A measured curve can bring the values of its emulated network") {
  const auto evidence_with = [](const std::string& parameters) {
    return gather_evidence(
        {{"curve", R"({"version": 1, "scenario": {"node": {"preset": "dgx-h100"}, "nodes": 2},
        "rows": [[8, 300]], "profile": {"parameters": {)" +
                       parameters + "}}}"}},
        std::nullopt);
  };
  const Observation curve = evidence_with(R"("infiniband.switch_latency": 100)").observations.at(0);
  CHECK(curve.predict_all(Parameters(), Fidelity::Quick).front().time > Duration::from_us(100));
  CHECK_THROWS_WITH(evidence_with(R"("wire.latency": 1)"), ContainsSubstring("no such parameter"));
}

TEST_CASE("On the wire a message waits for its offer and its NICs, and is acknowledged after it arrives") {
  // A byte takes a microsecond.
  probe::Wire wire(0.008, 10);
  std::array<probe::WireNic, 3> nics;
  probe::WireConnection first(wire, nics[0], nics[2]);
  probe::WireConnection second(wire, nics[1], nics[2]);
  const std::array<std::uint64_t, 2> source = {7, 9};
  std::array<std::uint64_t, 2> target{};
  CHECK(first.send(source.data(), 16, 0) == nullptr);
  auto& message = first.offer(target.data(), 0);
  auto& behind = second.offer(nullptr, 0);
  CHECK(first.send(source.data(), 16, 9) == nullptr);
  CHECK(first.send(source.data(), 16, 10) == &message);
  CHECK(second.send(source.data(), 16, 10) == &behind);
  CHECK_FALSE(first.receive(message, 35));
  CHECK(target[0] == 0);
  CHECK(first.receive(message, 36));
  CHECK(target == source);
  CHECK(message.acknowledged == 46);
  CHECK(behind.arrives == 52);
}

TEST_CASE("A pair of GPUs that fails loses its own series and no others") {
  probe::Samples samples;
  skip_on_failure("GPU 0 to GPU 1", samples, [&] { samples.series.push_back({.peer = 1}); });
  skip_on_failure("GPU 0 to GPU 2", samples, [&] {
    samples.series.push_back({.peer = 2});
    throw std::runtime_error("wrong data");
  });
  REQUIRE(samples.series.size() == 1);
  CHECK(samples.skipped == std::vector<std::string>{"GPU 0 to GPU 2 was skipped: wrong data"});
}

TEST_CASE("Without a system, the wiring is NCCL's own, and GPUs are found by their bus ids") {
  const probe::NcclHost pair{.version = 22707, .gpus = 2, .multiprocessors = 108, .sm = 80, .nvlink = true};
  auto samples = probed_with(pair, "cat tests/input/topologies/dump.xml; " + worker_script());
  samples.identity.gpus = {{.name = "unlisted", .bus_id = "0000:9A:00.0"},
                           {.name = "unlisted", .bus_id = "0000:12:00.0"}};
  Notes notes;
  const auto curves = read_probe_curves(JsonValue::parse(to_json(samples), "samples"), std::nullopt, notes);
  REQUIRE(curves.size() == planned_curves(pair));
  CHECK(curves[0].scenario.job.devices == std::vector{3, 0});
  CHECK(curves[0].scenario.node.nvlinks.at(0).count == 12);
  CHECK(curves[0].rows.at(1).time == Duration::from_us(40.5));
}
