// Hugging Face's config.json.
#pragma once

#include "core/notes.hpp"
#include "input/text/json/value.hpp"
#include "spec/training.hpp"

namespace collsim::detail {

/// Keys that do not bear on the shape are passed over. Throws Error for an unknown architecture.
Transformer read_model_config(const JsonValue& config, Notes& notes);

}  // namespace collsim::detail
