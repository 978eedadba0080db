// From what a user names on the command line to a checked Scenario.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/scenario.hpp"

namespace collsim {

/// One change to a scenario's JSON, made before it is read.
struct Override {
  /// A JSON pointer, such as "/job/env/NCCL_ALGO". Missing objects on the way are created.
  std::string pointer;
  /// JSON; text that is not JSON counts as a string.
  std::string value;
  /// What an error about this value names, such as "--nodes".
  std::string origin;
};

/// `system` is a scenario file, a preset's name, an NCCL topology XML or saved `nvidia-smi topo -m` output.
Scenario load_scenario(const std::string& system, const std::vector<Override>& overrides = {});

/// A scenario from JSON text. Errors name `origin`; files that it refers to are relative to `folder`.
Scenario parse_scenario(std::string_view json, const std::vector<Override>& overrides = {},
                        const std::string& origin = "scenario", const std::filesystem::path& folder = ".");

/// Tidy, self-contained JSON that `parse_scenario` reads back to the same values.
std::string scenario_to_json(const Scenario& scenario);

}  // namespace collsim
