// What may be wrong with a machine, each with the change that mends it. Only a simulation says what it costs.
#pragma once

#include "analysis/doctor/doctor.hpp"
#include "analysis/explain/changes.hpp"

namespace collsim::detail {

struct Repair {
  std::string code;
  /// Of the fault.
  std::string text;
  std::string fix;
  /// A setting that costs less may be meant. Broken hardware has 0.
  double least_cost = 0;
  /// It changes what was read, or the scenario made of that. With neither, `mend_flaws` knows its code.
  std::function<void(Machine&)> of_machine;
  ScenarioEdit of_scenario;
  /// If set, `text` is what this one has, so that several can share a sentence.
  std::string device;
};

inline constexpr const char* kVariablesCode = "nccl-variables";

/// Variables, settings, and ports and NVLinks that are down. `node` was read from `machine`.
std::vector<Repair> setting_repairs(const Machine& machine, const NodeSpec& node);
/// Links and ports that are slower than they can be, or than their peers. `system` was imported.
std::vector<Repair> link_repairs(const Scenario& system);
/// Changes of a sound system: its release, the ports that it uses, NUMA, and with `rewires` its slots.
std::vector<Repair> layout_repairs(const Scenario& system, bool rewires);

}  // namespace collsim::detail
