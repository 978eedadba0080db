// From what a user names on the command line to a checked Scenario.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/json_reader.hpp"
#include "input/scenario.hpp"

namespace collsim {

/// Whether to run check_scenario (input/check.hpp), or leave it to a caller who still changes the scenario.
enum class CrossCheck { Now, Later };

/// `system` is a scenario file, a preset's name, an NCCL topology XML or saved `nvidia-smi topo -m` output.
Scenario load_scenario(const std::string& system, const std::vector<Override>& overrides = {},
                       CrossCheck check = CrossCheck::Now);

/// A scenario from JSON text. Errors name `origin`; files that it refers to are relative to `folder`.
Scenario parse_scenario(std::string_view json, const std::vector<Override>& overrides = {},
                        const std::string& origin = "scenario", const std::filesystem::path& folder = ".");

/// The same from a scenario inside another document.
Scenario read_scenario(const JsonValue& root, const std::filesystem::path& folder,
                       const std::vector<Override>& overrides = {}, CrossCheck check = CrossCheck::Now);

/// Tidy, self-contained JSON that `parse_scenario` reads back to the same values.
std::string scenario_to_json(const Scenario& scenario);

}  // namespace collsim
