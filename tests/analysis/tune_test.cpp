#include "analysis/tune/tune.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/systems.hpp"

using namespace collsim;
using namespace collsim::detail;
using namespace collsim::detail::testing;

TEST_CASE("a tuner rule loses nothing between the sizes that were simulated") {
  constexpr int kSteps = 16;
  Scenario scenario = preset_with(GENERATE("dgx-h100", "l40s-x8"), 1);
  scenario.job.sizes = SizeRange{kKiB * 8, kKiB * 256, 2};
  const Tuned tuned = tune(scenario, {}, {});
  const Simulator simulator(scenario);
  REQUIRE_FALSE(tuned.rules.empty());
  for (const TunerRule& rule : tuned.rules) {
    const Bytes span = rule.max_size.value_or(Bytes()) - rule.min_size;
    for (int step = 0; step <= kSteps; ++step) {
      const Bytes size = rule.min_size + span * step / kSteps;
      CAPTURE(name_of(rule.collective), size.count());
      CHECK(simulator.sweep_tuned(rule.collective, {{size, rule.row}}).front().time <=
            simulator.run({rule.collective, size}).time);
    }
  }
}
