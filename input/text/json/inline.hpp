#pragma once

#include <string_view>

namespace collsim::detail {

/// Whether an argument that usually names a JSON file holds the JSON itself, as Python's dicts arrive.
inline bool is_inline_json(std::string_view argument) {
  return argument.starts_with("{\"") || argument == "{}";
}

}  // namespace collsim::detail
