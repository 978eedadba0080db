#pragma once

#include <filesystem>

#include "input/text/json/value.hpp"
#include "spec/workload.hpp"

namespace collsim::detail {

/// The path of a model's config is relative to `folder`.
Workload read_workload(const JsonValue& document, const std::filesystem::path& folder = ".");

}  // namespace collsim::detail
