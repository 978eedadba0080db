// From what a user names on the command line to a checked Scenario.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "spec/override.hpp"
#include "spec/scenario.hpp"

namespace collsim {

/// Whether to check that the parts fit together, or leave that to a caller who still changes the scenario.
enum class CrossCheck { Now, Later };

/// `system` is a scenario file, a preset's name, "local", or a file that a tool wrote of a server.
Scenario load_scenario(const std::string& system, const std::vector<Override>& overrides = {},
                       CrossCheck check = CrossCheck::Now);

/// A scenario from JSON text. Errors name `origin`; files that it refers to are relative to `folder`.
Scenario parse_scenario(std::string_view json, const std::vector<Override>& overrides = {},
                        const std::string& origin = "scenario", const std::filesystem::path& folder = ".");

/// Tidy, self-contained JSON that `parse_scenario` reads back to the same values. Throws Error for a member
/// that makes no sense.
std::string scenario_to_json(const Scenario& scenario);

}  // namespace collsim
