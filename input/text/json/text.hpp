// Users' text inside JSON.
#pragma once

#include <string>
#include <string_view>

namespace collsim::detail {

/// The text as a JSON string, quotes included.
std::string json_string(std::string_view text);
/// The text with U+FFFD for what is not UTF-8.
std::string valid_utf8(std::string_view text);

}  // namespace collsim::detail
