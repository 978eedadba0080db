#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "input/nccl_log/logged_plan.hpp"
#include "input/scenario/load.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {

/// A scenario inside another document. Files that it refers to are relative to `folder`. If its node comes
/// from an NCCL log, `logged` receives the plan there.
Scenario read_scenario(const JsonValue& root, const std::filesystem::path& folder,
                       const std::vector<Override>& overrides = {}, CrossCheck check = CrossCheck::Now,
                       LoggedPlan* logged = nullptr);

/// A scenario of one node, from the `text` of the imported file at `path`.
Scenario read_topology_file(const std::string& path, std::string text, const std::vector<Override>& overrides,
                            CrossCheck check, LoggedPlan* logged);

/// `load_scenario`, with `logged` as above.
Scenario load_system(const std::string& system, const std::vector<Override>& overrides, CrossCheck check,
                     LoggedPlan* logged);

}  // namespace collsim::detail
