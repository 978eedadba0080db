#pragma once

#include "input/text/json/value.hpp"
#include "spec/switch_graph.hpp"

namespace collsim::detail {

/// A scenario's `fabric.graph`.
SwitchGraph read_graph(const JsonValue& value);

}  // namespace collsim::detail
