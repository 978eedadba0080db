#pragma once

#include <optional>

#include "core/notes.hpp"
#include "input/text/json/value.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// A scenario's "fabric". `suggested` is the kind that the node's NICs point to.
FabricSpec read_fabric(const JsonValue& value, const std::filesystem::path& folder,
                       std::optional<FabricSpec::Kind> suggested, Notes& notes);

}  // namespace collsim::detail
