// What the JSON that users write needs beyond nlohmann/json: limits, numbers as they were spelt, and a
// layout.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace collsim::detail {

using Json = nlohmann::ordered_json;

/// Refuses duplicate keys, and nesting and sizes beyond spec/limits.hpp. A number that is not an integer is
/// kept as a binary value that holds its spelling, since NCCL 2.20 is not 2.2.
Json parse_json(std::string_view text, const std::string& origin);

/// A string's content, or the spelling of another scalar. Empty for a list or an object.
std::string scalar_text(const Json& value);
std::string one_line_json(const Json& value);
/// Indented, with everything that fits on one line kept there.
std::string tidy_json(const Json& value);

/// "/key", escaped as in a JSON pointer.
std::string pointer_step(const std::string& key);

}  // namespace collsim::detail
