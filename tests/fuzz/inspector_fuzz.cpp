// Seeds: tests/data/inspector
#include <cassert>

#include "core/error.hpp"
#include "input/inspector/reader.hpp"
#include "input/scenario/load.hpp"
#include "spec/validate.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim;
  using namespace collsim::detail;
  static const Scenario base = load_scenario("dgx-h100");
  std::vector<MeasuredRun> runs;
  try {
    runs = InspectedJob::parse(std::string(data, data + size), "fuzz").runs();
  } catch (const Error&) {
    return 0;
  }
  for (const MeasuredRun& run : runs) {
    assert(!run.rows.empty() && run.rows.size() <= kMostInspectedSizes);
    for (const MeasuredRow& row : run.rows) assert(row.size > Bytes(0) && row.time > Duration());
    Scenario scenario;
    try {
      scenario = scenario_for_run(run, base);
    } catch (const Error&) {
      continue;
    }
    assert(scenario.nodes * scenario.job.ranks_per_node() == run.possible.front().fewest_ranks);
    validate(scenario);
  }
  return 0;
}
