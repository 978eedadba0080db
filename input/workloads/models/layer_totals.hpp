// A model of any architecture, from the parameters and FLOPs of each layer.
#pragma once

#include "core/notes.hpp"
#include "input/text/json/value.hpp"
#include "spec/training.hpp"

namespace collsim::detail {

Transformer read_layer_totals(const JsonValue& json, Notes& notes);

}  // namespace collsim::detail
