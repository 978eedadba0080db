#include "planner/without_sharp.hpp"

#include "core/text.hpp"

namespace collsim::detail {

Scenario scenario_without_sharp(Scenario scenario, Notes& notes) {
  scenario.fabric.sharp = false;
  auto& env = scenario.job.env;
  env.erase("NCCL_COLLNET_ENABLE");
  if (const auto forced = env.find("NCCL_ALGO"); forced != env.end()) {
    const std::string algorithms = to_lower(forced->second);
    const bool needs_sharp = algorithms.find("collnet") != std::string::npos ||
                             (algorithms + ";").find("nvls;") != std::string::npos;
    if (needs_sharp && algorithms.find('^') == std::string::npos) {
      notes.assume("sharp-setting-left-out",
                   "NCCL_ALGO asks for SHARP, so the run without SHARP leaves it unset");
      env.erase(forced);
    }
  }
  return scenario;
}

}  // namespace collsim::detail
