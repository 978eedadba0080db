#include "core/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

namespace collsim::detail {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\v\f";

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

template <typename Number, typename... Base>
std::optional<Number> whole_text_as(std::string_view text, Base... base) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::string to_upper(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return result;
}

std::string fold_name(std::string_view text) {
  std::string result = to_lower(trim(text));
  std::erase_if(result, [](char letter) { return letter == '_' || letter == '-' || letter == ' '; });
  return result;
}

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> fields;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    fields.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  fields.push_back(text);
  return fields;
}

std::vector<std::string_view> words(std::string_view text) {
  std::vector<std::string_view> result;
  for (auto first = text.find_first_not_of(kBlanks); first != std::string_view::npos;) {
    const auto end = text.find_first_of(kBlanks, first);
    result.push_back(text.substr(first, end - first));
    first = text.find_first_not_of(kBlanks, end);
  }
  return result;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string in_words(const std::vector<std::string>& names, std::ptrdiff_t most) {
  if (names.size() < 2) return join(names);
  const std::ptrdiff_t listed = std::min(std::ssize(names), most) - 1;
  const std::ptrdiff_t rest = std::ssize(names) - listed;
  return fmt::format("{} and {}", join({names.begin(), names.begin() + listed}),
                     rest == 1 ? names.back() : fmt::format("{} more", rest));
}

std::string count_of(std::size_t count, std::string_view what, std::string_view ending) {
  return fmt::format("{} {}{}", count, what, count == 1 ? "" : ending);
}

std::string quote(std::string_view text) {
  constexpr std::size_t kShown = 80;
  std::string shown(text.substr(0, kShown));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char letter) { return std::iscntrl(letter) != 0; }, '?');
  return '"' + shown + (text.size() > kShown ? "...\"" : "\"");
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& known) {
  const std::string folded = fold_name(typed.substr(0, 100));
  const std::string* best = nullptr;
  std::size_t best_distance = std::max<std::size_t>(2, folded.size() / 3) + 1;
  for (const auto& name : known) {
    const std::string candidate = fold_name(name);
    std::size_t distance = edit_distance(folded, candidate);
    if (distance >= std::max(folded.size(), candidate.size())) continue;
    if (folded.size() >= 3 && candidate.find(folded) != std::string::npos) {
      distance = candidate.starts_with(folded) ? 1 : std::min<std::size_t>(distance, 2);
    }
    if (distance < best_distance) {
      best = &name;
      best_distance = distance;
    }
  }
  return best == nullptr ? "" : fmt::format("; did you mean \"{}\"?", *best);
}

std::string unknown_name(std::string_view what, std::string_view typed,
                         const std::vector<std::string>& known) {
  return fmt::format("unknown {} {} (allowed: {}){}", what, quote(typed), join(known),
                     suggestion(typed, known));
}

std::optional<std::int64_t> parse_integer(std::string_view text, int base) {
  return whole_text_as<std::int64_t>(trim(text), base);
}

std::optional<double> parse_number(std::string_view text) {
  const auto value = whole_text_as<double>(trim(text));
  return value && std::isfinite(*value) ? value : std::nullopt;
}

}  // namespace collsim::detail
