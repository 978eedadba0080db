#include <algorithm>
#include <cmath>

#include "predict/interval/error_model.hpp"
#include "predict/interval/gain.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

namespace {

Row row_of(const Scenario& scenario, Bytes size, const Options& options = {}) {
  return Simulator(scenario, options).run({scenario.job.collective, size});
}

double width_of(const Row& row) { return row.interval.upper / row.interval.lower; }

double share_of(const Row& row, const std::string& path) {
  const auto term = std::ranges::find(row.errors, path, &ErrorTerm::path);
  return term == row.errors.end() ? 0 : term->share;
}

Scenario staging_server(const std::string& cpu_key) {
  return parse_scenario(R"({"node": {"gpu": "rtx-4090", )" + cpu_key +
                        R"( "sockets": [["gpu0", "gpu1"], ["gpu2", "gpu3"]]}})");
}

Row row_with_terms(double busbw, const std::vector<ErrorTerm>& errors,
                   Algorithm algorithm = Algorithm::Ring) {
  return {.busbw = Bandwidth::from_gbytes(busbw), .choice = {.algorithm = algorithm}, .errors = errors};
}

}  // namespace

TEST_CASE("an interval holds its time, under every engine and at every size") {
  const Engine engine = GENERATE(Engine::Auto, Engine::Replay, Engine::Fast);
  const Simulator simulator(preset_with("dgx-a100", 2), {.engine = engine});
  for (const Row& row : simulator.sweep(Collective::AllToAll, {Bytes(0), kKiB, kMiB * 16})) {
    CHECK(row.interval.lower < row.time);
    CHECK(row.interval.upper > row.time);
    CHECK(width_of(row) < 5);
  }
}

TEST_CASE("a row's errors follow what its time is spent on") {
  const Scenario one = preset_with("dgx-a100", 1);
  CHECK(share_of(row_of(one, kKiB), "node_latency/ampere") > 0.9);
  const Row plateau = row_of(one, kGiB * 4);
  CHECK(share_of(plateau, "nvlink/ampere") > 0.8);
  CHECK(share_of(plateau, "node_latency/ampere") < 0.1);
  CHECK(share_of(plateau, "network/infiniband") == 0);

  const Scenario four = preset_with("dgx-a100", 4, {{"/job/env/NCCL_ALGO", "Ring"}});
  CHECK(share_of(row_of(four, kKiB), "network_latency/infiniband") > 0.9);
  CHECK(share_of(row_of(four, kGiB * 4), "network/infiniband") > 0.8);
  CHECK(share_of(row_of(four, kGiB * 4), "cpu/amd-rome") == 0);
}

TEST_CASE("a DGX plateau is narrow, and staging through an unknown CPU is wide") {
  const double plateau = width_of(row_of(preset_with("dgx-h100", 1), kGiB * 8));
  const double known = width_of(row_of(staging_server(R"("cpu": "amd-rome",)"), kGiB));
  const Row unknown = row_of(staging_server(""), kGiB);
  CHECK(plateau < 1.3);
  CHECK(known > plateau);
  CHECK(width_of(unknown) > known);
  CHECK(share_of(unknown, "cpu/unknown") > kTellingShare);
}

TEST_CASE("a path that nothing has measured is named once") {
  const Scenario sharp = preset_with(
      "dgx-h100", 8, with_sharp({{"/job/collective", "all_gather"}, {"/job/env/NCCL_ALGO", "NVLS"}}));
  Notes notes;
  warn_of_unmeasured_paths(row_of(preset_with("dgx-h100", 2), kGiB).errors, notes);
  CHECK(notes.warnings.empty());
  for (const Bytes size : {kMiB, kGiB}) warn_of_unmeasured_paths(row_of(sharp, size).errors, notes);
  REQUIRE(notes.warnings.size() == 1);
  CHECK(notes.has("unfitted-path"));
  CHECK_THAT(notes.warnings[0].text, ContainsSubstring("all_gather with SHARP"));
}

TEST_CASE("narrowing a path changes only the rows that rest on it") {
  Options narrowed;
  narrowed.parameters.narrow("nvlink/ampere", 0.5);
  const Scenario a100 = preset_with("dgx-a100", 1);
  const Scenario h100 = preset_with("dgx-h100", 1);
  CHECK(width_of(row_of(a100, kGiB, narrowed)) < width_of(row_of(a100, kGiB)));
  CHECK(width_of(row_of(h100, kGiB, narrowed)) == width_of(row_of(h100, kGiB)));
}

TEST_CASE("turning intervals off leaves the time as it is") {
  const Scenario scenario = preset_with("dgx-a100", 2);
  const Row bare = row_of(scenario, kMiB, {.intervals = false});
  CHECK(bare.time == row_of(scenario, kMiB).time);
  CHECK(bare.errors.empty());
  CHECK(width_of(bare) == 1);
}

TEST_CASE("independent errors add as squares, and those of one path add up") {
  const std::vector<ErrorTerm> first = {{"nvlink/x", 1, 0.03}, {"network/x", 0.5, 0.08}};
  CHECK(combined_spread(first) == Approx(0.05));
  std::vector<ErrorTerm> sum;
  add_errors(sum, first, 0.25);
  add_errors(sum, first, 0.75);
  CHECK(combined_spread(sum) == Approx(0.05));
  CHECK(spread_of_difference(first, first, 0) == Approx(0.05 * std::sqrt(2)));
  CHECK(spread_of_difference(first, first, 0.5) == Approx(0.05));
}

TEST_CASE("a gain holds sooner between variants that share their errors") {
  const std::vector<ErrorTerm> cpu = {{"cpu/x", 1, 0.2}};
  const std::vector<ErrorTerm> other = {{"cpu/y", 1, 0.2}};
  const Row now = row_with_terms(10, cpu);
  const Gain alike = gain_over(now, row_with_terms(14, cpu));
  CHECK(alike.expected == Approx(0.4));
  CHECK(alike.holds());
  CHECK(alike.needed <= gain_over(now, row_with_terms(14, cpu, Algorithm::Tree)).needed);
  CHECK_FALSE(gain_over(now, row_with_terms(14, other)).holds());
  CHECK_FALSE(gain_over(now, row_with_terms(10.3, cpu)).holds());
}

TEST_CASE("a gain holds sooner when it leaves a doubtful path than when it takes one") {
  const Row sure = row_with_terms(10, {{"network/x", 1, 0.02}});
  const Row doubtful = row_with_terms(10, {{"cpu/x", 1, 0.2}});
  CHECK(gain_over(doubtful, sure).needed < gain_over(sure, doubtful).needed);
}
