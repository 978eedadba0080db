#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "input/node/draft.hpp"
#include "input/scenario/load.hpp"
#include "spec/hosts.hpp"
#include "topology/cluster.hpp"
#include "topology/fabric/switch_faults.hpp"

namespace collsim::detail {

/// Aborts unless a scenario that was accepted is usable and survives export. An Error here is a finding too.
inline void require_sound(Scenario scenario) noexcept {
  const Scenario back = parse_scenario(scenario_to_json(scenario));
  const bool same = back.node == scenario.node && back.advertised == scenario.advertised &&
                    back.faults == scenario.faults && back.job.devices == scenario.job.devices &&
                    job_hosts(back) == job_hosts(scenario);
  const auto& graph = scenario.fabric.graph;
  if (!same || (graph && *back.fabric.graph != *graph)) std::abort();
  // Only building such a fabric shows whether it joins the hosts, has the named switches and is within the
  // limits.
  if (graph || scenario.fabric.layout == FabricSpec::Layout::Dragonfly ||
      std::ranges::any_of(scenario.faults, names_a_switch))
    return;
  scenario.nodes = std::min(scenario.nodes, 64);
  std::erase_if(scenario.faults, [&](const Fault& fault) { return fault.node >= scenario.nodes; });
  build_cluster(scenario);
}

/// Runs a topology reader, with and without a named GPU part.
template <typename Reader>
int fuzz_topology(const Reader& read, const std::uint8_t* data, std::size_t size) {
  try {
    NodeDraft draft = read({reinterpret_cast<const char*>(data), size}, "input");
    if (size % 2 == 0 || !draft.detected_gpu) draft.gpu = *find_gpu("h100-sxm5-80gb");
    Scenario scenario;
    scenario.node = complete_node(draft, scenario.notes);
    scenario.job.devices = gpu_numbers(scenario.node);
    require_sound(scenario);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

}  // namespace collsim::detail
