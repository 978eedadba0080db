// Picks values out of the lines that tools print.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace collsim::detail::scan {

/// Removes the first line from `text`, and returns it without its end.
std::string_view take_line(std::string_view& text);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
/// What follows the first `mark`; empty without one.
std::string_view after(std::string_view text, std::string_view mark);
/// What precedes the first of the characters `stops`; all of it without one.
std::string_view until(std::string_view text, std::string_view stops);
/// The whole number from 0 to `most` that follows `mark`.
std::optional<int> count_after(std::string_view text, std::string_view mark, int most);
/// Empty unless the whole text is one.
std::optional<std::uint64_t> hex_number(std::string_view text);
/// The reverse of `parse_bus_id`.
std::string bus_id_text(std::int64_t bus_id);

}  // namespace collsim::detail::scan
