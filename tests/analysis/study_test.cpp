#include "analysis/study/study.hpp"

#include <algorithm>

#include "analysis/simulate/simulate.hpp"
#include "input/scenario/load.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

StudyResult run_shipped_study(const std::string& name, const std::vector<Override>& changes = {},
                              const Options& options = {}) {
  const JsonValue document = JsonValue::read_file("scenarios/studies/" + name + ".json").with(changes);
  return run_study(read_study(document, "scenarios/studies"), options);
}

const StudyRow& row_with(const StudyResult& result, const std::vector<std::string>& settings) {
  const auto row = std::ranges::find_if(result.rows, [&](const StudyRow& candidate) {
    return std::ranges::equal(candidate.settings, settings, {}, &StudySetting::text);
  });
  REQUIRE(row != result.rows.end());
  return *row;
}

double busbw_in(const StudyRow& row, std::size_t measure = 0) {
  return row.results.at(measure).row.busbw.gbytes();
}

}  // namespace

TEST_CASE("regression: the inner-switch study finds 48 GB/s and ranks the shared uplink at 24",
          "[study][regression]") {
  const StudyResult result = run_shipped_study("1_inner_switch");
  const StudyRow& best = result.rows.front();
  CHECK(best.settings.at(0).text == "outer1 inner1");
  CHECK(best.placements == 2);
  CHECK(busbw_in(best) == Approx(48).epsilon(0.1));

  const StudyRow& shared = row_with(result, {"inner1 inner2"});
  CHECK(busbw_in(shared) == Approx(24).epsilon(0.1));
  CHECK(shared.results.at(0).bottleneck.where == "uplink of switch inner");
  CHECK(shared.rank > best.rank);
  CHECK(shared.rank == row_with(result, {"inner1"}).rank);
  CHECK(&row_with(result, {"inner1"}) < &shared);
}

TEST_CASE("each row's scenario reproduces its figure", "[study]") {
  for (const StudyRow& row : run_shipped_study("1_inner_switch", {{"/confirm", "2"}}).rows) {
    const Scenario again = parse_scenario(scenario_to_json(row.scenario.value_or(Scenario())));
    const auto rows = simulate(again, {.engine = row.confirmed ? Engine::Auto : Engine::Fast}).rows;
    REQUIRE(rows.size() == 1);
    CHECK(rows[0].busbw.gbytes() == Approx(busbw_in(row)));
  }
}

TEST_CASE("only the leaders are confirmed, and any number of threads gives the same rows", "[study]") {
  std::vector<double> shares;
  const std::vector<Override> changes = {{"/confirm", "1"}, {"/measure/ar/size", "16M"}};
  const StudyResult one = run_shipped_study("1_inner_switch", changes);
  const StudyResult many = run_shipped_study(
      "1_inner_switch", changes, {.threads = 4, .progress = [&](double share) { shares.push_back(share); }});
  CHECK(one.rows.front().confirmed);
  CHECK_FALSE(one.rows.back().confirmed);
  CHECK(one.rows.back().results.at(0).row.engine == Engine::Fast);
  CHECK(std::ranges::equal(one.rows, many.rows, [](const StudyRow& a, const StudyRow& b) {
    return a.settings.at(0).text == b.settings.at(0).text && busbw_in(a) == busbw_in(b);
  }));
  CHECK(one.notes.assumptions == many.notes.assumptions);
  CHECK(std::ranges::is_sorted(shares));
  CHECK(shares.back() == 1);
}

TEST_CASE("a variant that cannot run is a last row with its reason", "[study]") {
  const StudyResult result = run_shipped_study(
      "1_inner_switch", {{"/vary/nics/count", "[0, 4]"},
                         {"/vary/algo", R"({"set": "/job/env/NCCL_ALGO", "values": ["NVLS", "Ring"]})"}});
  REQUIRE(result.rows.size() == 4);
  CHECK(result.rows[0].settings.at(1).text == "Ring");
  CHECK(result.rows[1].status == StudyRow::Status::Failed);
  CHECK_THAT(row_with(result, {"none", "Ring"}).reason, ContainsSubstring("NIC"));
  CHECK_THAT(row_with(result, {"outer1 inner1 inner2 cpu1", "NVLS"}).reason, ContainsSubstring("NCCL_ALGO"));
}

TEST_CASE("on an HGX H100, NICs on the GPUs' switches add up and those on the CPU do not", "[study]") {
  const StudyResult result = run_shipped_study("2_h100_nic_count", {{"/base/nodes", "4"}, {"/confirm", "1"}},
                                               {.engine = Engine::Fast});
  CHECK(result.rows.front().settings.at(0).text == "sw0 sw1 sw2 sw3 sw4 sw5 sw6 sw7");
  CHECK(busbw_in(result.rows.front()) > 6 * busbw_in(row_with(result, {"sw0"})));
  CHECK(busbw_in(row_with(result, {"cpu0a cpu1a"})) < 0.9 * busbw_in(row_with(result, {"sw0 sw4"})));
}

TEST_CASE("on a PCIe-only server more NICs help alltoall far more than all_reduce", "[study]") {
  const StudyResult result = run_shipped_study("3_l40s_nics", {{"/confirm", "1"}}, {.engine = Engine::Fast});
  const StudyRow& one = row_with(result, {"s1"});
  const StudyRow& eight = row_with(result, {"s1 s2 s3 s4 s5 s6 s7 s8"});
  // The ring uses up the PCIe links. More NICs only spare it a staged send from a far GPU.
  CHECK(busbw_in(row_with(result, {"s1 s5"}), 0) < 1.25 * busbw_in(one, 0));
  CHECK(busbw_in(eight, 0) == Approx(busbw_in(row_with(result, {"s1 s3 s5 s7"}), 0)).epsilon(0.05));
  CHECK(busbw_in(eight, 1) / busbw_in(one, 1) > 3 * busbw_in(eight, 0) / busbw_in(one, 0));
}

TEST_CASE("a thin spine costs alltoall, and SHARP lifts all_reduce", "[study]") {
  const StudyResult result = run_shipped_study("4_spine",
                                               {{"/base/nodes", "16"},
                                                {"/base/fabric/nodes_per_leaf", "4"},
                                                {"/vary/routing/values", R"(["adaptive"])"}},
                                               {.engine = Engine::Fast});
  const StudyRow& plain = row_with(result, {"1", "adaptive", "off"});
  const StudyRow& thin = row_with(result, {"4", "adaptive", "off"});
  CHECK(busbw_in(thin, 1) < 0.5 * busbw_in(plain, 1));
  CHECK(thin.results.at(1).bottleneck.kind == ResourceKind::Fabric);
  CHECK(thin.status == StudyRow::Status::Unmet);
  CHECK(busbw_in(row_with(result, {"1", "adaptive", "on"})) > 1.1 * busbw_in(plain));
}
