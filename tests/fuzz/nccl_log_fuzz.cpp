// Seeds: tests/data/logs
#include <cassert>
#include <cmath>

#include "core/error.hpp"
#include "input/nccl_tests/measured_run.hpp"
#include "input/scenario/load.hpp"
#include "spec/validate.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim;
  using namespace collsim::detail;
  static const Scenario base = load_scenario("dgx-h100");
  std::vector<MeasuredRun> runs;
  try {
    runs = parse_nccl_log(std::string(data, data + size), "fuzz");
  } catch (const Error&) {
    return 0;
  }
  for (const MeasuredRun& run : runs) {
    // A verdict divides by every time, and the fit takes its logarithm.
    for (const MeasuredRow& row : run.rows)
      assert(row.size >= Bytes(0) && std::isfinite(std::log(row.time.us())));
    Scenario scenario;
    try {
      scenario = scenario_for_run(run, base);
    } catch (const Error&) {
      continue;
    }
    assert(scenario.nodes >= 1 && !scenario.job.devices.empty());
    validate(scenario);
  }
  return 0;
}
