// Presets with a few changes, for tests.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "input/scenario/load.hpp"
#include "planner/plan.hpp"

namespace collsim::detail::testing {

using Changes = std::vector<std::pair<std::string, std::string>>;

inline Scenario preset_with(const std::string& preset, int nodes, const Changes& changes = {}) {
  std::vector<Override> overrides{{"/nodes", std::to_string(nodes), "test"}};
  for (const auto& [pointer, value] : changes) overrides.push_back({pointer, value, "test"});
  return load_scenario(preset, overrides);
}

inline Changes with_sharp(Changes changes = {}) {
  changes.emplace_back("/fabric/sharp", "true");
  changes.emplace_back("/job/env/NCCL_COLLNET_ENABLE", "1");
  return changes;
}

inline bool mentions(const std::vector<Note>& notes, std::string_view part) {
  return std::ranges::any_of(notes,
                             [&](const Note& note) { return note.text.find(part) != std::string::npos; });
}

inline Plan plan_for(const Scenario& scenario, SearchCache* cache = nullptr) {
  std::vector<GpuRef> ranks;
  for (int node = 0; node < scenario.nodes; ++node) {
    for (const int gpu : scenario.job.devices)
      ranks.insert(ranks.end(), scenario.job.ranks_per_gpu, {node, gpu});
  }
  return make_plan(build_cluster(scenario), scenario.job, ranks, cache);
}

}  // namespace collsim::detail::testing
