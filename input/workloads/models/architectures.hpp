// The architectures of Hugging Face's configs that are read, and what each takes for granted.
#pragma once

#include <string_view>

#include "core/notes.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {

struct Architecture {
  /// As "model_type" spells it.
  std::string_view name;
  bool gated = true;
  /// Unless the config says otherwise.
  bool tied = false;
  /// The members of a JSON object: the values of keys that a config leaves out.
  std::string_view defaults = {};
  /// Keys that its published configs have and its code never reads, with blanks between them.
  std::string_view unused_keys = {};
};

/// `text` is the config's "text_config", or the config itself. Throws Error for an unknown architecture.
Architecture read_architecture(const JsonValue& config, const JsonValue& text, Notes& notes);

}  // namespace collsim::detail
