#include "report/simulation.hpp"

#include <nlohmann/json.hpp>

#include "report/formats/json.hpp"
#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

SimulationResult one_fast_row() {
  const Row row{.size = kGiB,
                .time = Duration::from_us(12500),
                .algbw = Bandwidth::from_gbytes(85.9),
                .busbw = Bandwidth::from_gbytes(150),
                .engine = Engine::Fast,
                .bounds = Row::Bounds{Duration::from_us(10000), Duration::from_us(15000)},
                .interval = {Duration::from_us(9375), Duration::from_us(18750)},
                .errors = {{"nvlink/hopper", 1, 0.2}}};
  return {.ranks = 8, .rows = {row}};
}

}  // namespace

TEST_CASE("a JSON result is valid whatever bytes its notes hold") {
  Notes notes;
  notes.warn("latin-1", "caf\xe9");
  const auto json = nlohmann::json::parse(json_result("plan", {{"key", 1}}, notes));
  CHECK(json == nlohmann::json{{"version", 1},
                               {"command", "plan"},
                               {"key", 1},
                               {"warnings", {"caf\uFFFD"}},
                               {"assumptions", nlohmann::json::array()},
                               {"notes", {{{"code", "latin-1"}, {"text", "caf\uFFFD"}}}}});
}

TEST_CASE("a simulated row is printed as nccl-tests prints it") {
  CHECK_THAT(write_simulation({}, one_fast_row(), Format::Table),
             ContainsSubstring("\n  1073741824     268435456     float     sum      -1"
                               "  12500.0   85.90  150.00       0  12500.0   85.90  150.00       0\n"));
}

TEST_CASE("every format gives the fast engine's bounds") {
  CHECK_THAT(write_simulation({}, one_fast_row(), Format::Table), ContainsSubstring("-20.0% and +20.0%"));
  CHECK_THAT(write_simulation({}, one_fast_row(), Format::Csv), ContainsSubstring(",fast,10000,15000,"));
  const auto json = nlohmann::json::parse(write_simulation({}, one_fast_row(), Format::Json));
  CHECK(json["results"][0]["bounds"] ==
        nlohmann::json{{"time_us", {10000, 15000}}, {"busbw_GBps", {125, 187.5}}});
}

TEST_CASE("every format gives the interval") {
  CHECK_THAT(write_simulation({}, one_fast_row(), Format::Table),
             ContainsSubstring("# 1 GiB  -25% to +50%  100 to 200\n"));
  CHECK_THAT(write_simulation({}, one_fast_row(), Format::Csv), ContainsSubstring(",9375,18750,100,200,"));
  const auto row = nlohmann::json::parse(write_simulation({}, one_fast_row(), Format::Json))["results"][0];
  CHECK(row["interval_us"] == nlohmann::json{9375, 18750});
  CHECK(row["interval_busbw_GBps"] == nlohmann::json{100, 200});
}
