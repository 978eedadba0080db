#include "report/export/chrome_trace.hpp"

#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"

using namespace collsim;
using namespace collsim::detail;

namespace {

Timeline::Transfer traced_transfer(int channel, double start, double end) {
  return {0, channel, "send \"x\"", Duration::from_us(start), Duration::from_us(end), kKiB};
}

std::vector<nlohmann::json> trace_events(const std::string& trace, const std::string& phase) {
  std::vector<nlohmann::json> found;
  const auto document = nlohmann::json::parse(trace);
  for (const auto& event : document.at("traceEvents")) {
    if (event.at("ph") == phase) found.push_back(event);
  }
  return found;
}

}  // namespace

TEST_CASE("a trace has a track per channel, and a further lane only where transfers overlap") {
  const Timeline timeline{.ranks = {{0, 0}},
                          .transfers = {traced_transfer(0, 0, 2), traced_transfer(0, 1, 3),
                                        traced_transfer(0, 2, 4), traced_transfer(1, 0, 1)},
                          .total_transfers = 4};
  Notes notes;
  const auto slices = trace_events(chrome_trace(timeline, notes), "X");
  REQUIRE(slices.size() == 4);
  CHECK(slices[0]["name"] == "send \"x\"");
  CHECK(slices[0]["tid"] == slices[2]["tid"]);
  CHECK(slices[0]["tid"] != slices[1]["tid"]);
  CHECK(slices[3]["tid"] > slices[1]["tid"]);
  CHECK(notes.warnings.empty());
}

TEST_CASE("a trace says what its caps cut off") {
  Timeline timeline{.ranks = {{0, 0}}, .transfers = {traced_transfer(0, 0, 1)}, .total_transfers = 9};
  timeline.links.push_back(
      {{.where = "busy", .node = 0}, std::vector<Timeline::Sample>(kMostTraceSamples + 1)});
  timeline.links.push_back({{.where = "calm", .node = 0}, {{Duration(), Bandwidth::from_gbytes(12)}}});
  Notes notes;
  const std::string trace = chrome_trace(timeline, notes);
  REQUIRE(notes.warnings.size() == 2);
  CHECK_THAT(notes.warnings[0].text, ContainsSubstring("first 1 of 9 transfers"));
  CHECK_THAT(notes.warnings[1].text, ContainsSubstring("1 of 2 links"));
  CHECK(trace_events(trace, "C").at(0)["args"]["GB/s"] == 12);
  CHECK(trace_events(trace, "i").size() == 2);
}
