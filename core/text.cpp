#include "core/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <numeric>

#include "core/error.hpp"

namespace collsim {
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

struct Quantity {
  double amount = 0;
  std::string_view unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  double amount = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
  if (error != std::errc() || !std::isfinite(amount)) return std::nullopt;
  return Quantity{amount, trim(text.substr(static_cast<std::size_t>(end - text.data())))};
}

/// Removes a leading K, M, G or T and returns its power, 0 if there is none.
int take_unit_prefix(std::string_view& unit) {
  const auto index =
      unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(to_lower(unit.substr(0, 1)));
  if (index == std::string_view::npos) return 0;
  unit.remove_prefix(1);
  return static_cast<int>(index) + 1;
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
  std::string result;
  for (std::size_t i = 0; i < parts.size(); ++i) result.append(i == 0 ? "" : separator).append(parts[i]);
  return result;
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

Bytes parse_size(std::string_view text) {
  constexpr double kLargest = 0x1p50;
  const auto quantity = split_quantity(text);
  std::string_view unit = quantity ? quantity->unit : "";
  const int power = take_unit_prefix(unit);
  const std::string rest = to_lower(unit);
  const bool in_bits = quantity && power > 0 && unit == "b" && std::isupper(quantity->unit.front()) != 0;
  if (in_bits) throw Error(quote(text) + " is in bits; write sizes in bytes, such as 8, 64K or 1.5G");
  if (!quantity || !(rest.empty() || rest == "b" || (power > 0 && rest == "ib"))) {
    throw Error(quote(text) + " is not a size; write bytes such as 8, 64K or 1.5G");
  }
  const double bytes = std::ldexp(quantity->amount, 10 * power);
  if (bytes < 0 || bytes > kLargest) throw Error(quote(text) + " is out of range; a size is 0 to 1024T");
  return Bytes(static_cast<std::int64_t>(bytes));
}

Bandwidth parse_bandwidth(std::string_view text) {
  const auto quantity = split_quantity(text);
  std::string_view unit = quantity ? quantity->unit : "";
  const int power = take_unit_prefix(unit);
  const std::string rest = to_lower(unit);
  // Only the case of the B tells bits from bytes, and in "200GBPS" it tells nothing.
  const bool known = rest == "b/s" || rest == "bps" || rest == "bit/s" || rest == "b/sec" || rest == "be";
  if (!quantity || !known || unit == "BPS" || unit == "B/S") {
    throw Error(quote(text) + " is not a clear rate; write bits as in 200Gb/s, or bytes as in 25GB/s");
  }
  const bool in_bytes = unit.front() == 'B' && rest != "bit/s" && rest != "be";
  const double giga =
      power < 3 ? quantity->amount / std::pow(1e3, 3 - power) : quantity->amount * std::pow(1e3, power - 3);
  const Bandwidth rate = in_bytes ? Bandwidth::from_gbytes(giga) : Bandwidth::from_gbits(giga);
  if (rate < Bandwidth::from_gbits(1e-3) || rate > Bandwidth::from_gbytes(1e5)) {
    throw Error(quote(text) + " is out of range; a rate is 1Mb/s to 100TB/s");
  }
  return rate;
}

Collective parse_collective(std::string_view text) {
  std::string folded = fold_name(text);
  for (const std::string_view suffix : {"mpi", "perf"}) {
    if (folded.ends_with(suffix)) folded.resize(folded.size() - suffix.size());
  }
  for (std::size_t i = 0; i < kCollectiveNames.size(); ++i) {
    if (fold_name(kCollectiveNames.at(i)) == folded) return static_cast<Collective>(i);
  }
  throw Error(unknown_name("collective", text, {kCollectiveNames.begin(), kCollectiveNames.end()}));
}

std::string format_size(Bytes size) {
  constexpr std::array<std::string_view, 5> kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  double amount = size.as_double();
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits.at(unit));
}

}  // namespace collsim
