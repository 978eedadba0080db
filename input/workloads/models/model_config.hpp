// Hugging Face's config.json.
#pragma once

#include "core/notes.hpp"
#include "input/text/json/value.hpp"
#include "spec/training.hpp"

namespace collsim::detail {

/// Throws Error for an unknown architecture, and for a key that bears on the shape and is not understood.
/// With "layers", it is read as their totals instead.
Transformer read_model_config(const JsonValue& config, Notes& notes);

}  // namespace collsim::detail
