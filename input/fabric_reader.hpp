#pragma once

#include <optional>

#include "core/notes.hpp"
#include "input/json_reader.hpp"
#include "input/scenario.hpp"

namespace collsim {

/// A scenario's "fabric". `suggested` is the kind that the node's NICs point to.
FabricSpec read_fabric(const JsonValue& value, std::optional<FabricSpec::Kind> suggested, Notes& notes);

}  // namespace collsim
