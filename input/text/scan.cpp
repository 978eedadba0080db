#include "input/text/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/text.hpp"

namespace collsim::detail::scan {

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string_view after(std::string_view text, std::string_view mark) {
  const auto at = text.find(mark);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + mark.size());
}

std::string_view until(std::string_view text, std::string_view stops) {
  return text.substr(0, text.find_first_of(stops));
}

std::optional<int> count_after(std::string_view text, std::string_view mark, int most) {
  const auto value = parse_integer(until(after(text, mark), " ,]()/"));
  return value && *value >= 0 && *value <= most ? std::optional(static_cast<int>(*value)) : std::nullopt;
}

std::optional<std::uint64_t> hex_number(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string bus_id_text(std::int64_t bus_id) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", bus_id / 0x100000, bus_id / 0x1000 % 0x100,
                     bus_id / 0x10 % 0x100, bus_id % 0x10);
}

}  // namespace collsim::detail::scan
