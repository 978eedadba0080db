// Words and numbers in users' text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::detail {

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
/// Lower case without "_", "-" and spaces: two spellings of a key or name are the same if this is.
std::string fold_name(std::string_view text);
std::string_view trim(std::string_view text);
/// Keeps empty fields.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The runs of characters between blanks.
std::vector<std::string_view> words(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// "a", "a and b", "a, b and c"; a list of more than `most` ends "and 5 more".
std::string in_words(const std::vector<std::string>& names, std::ptrdiff_t most = 5);
/// "1 run", "2 runs".
std::string count_of(std::size_t count, std::string_view what, std::string_view ending = "s");
/// A user's text for a message: in double quotes, cut short, without control characters.
std::string quote(std::string_view text);
/// "; did you mean \"x\"?" for a near miss among `known`, else "".
std::string suggestion(std::string_view typed, const std::vector<std::string>& known);
/// "unknown WHAT \"typed\" (allowed: a, b)", with a suggestion.
std::string unknown_name(std::string_view what, std::string_view typed,
                         const std::vector<std::string>& known);

/// Empty unless the whole text is one finite number.
std::optional<std::int64_t> parse_integer(std::string_view text, int base = 10);
std::optional<double> parse_number(std::string_view text);

}  // namespace collsim::detail
