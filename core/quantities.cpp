#include "core/quantities.hpp"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/text.hpp"

namespace collsim {
using namespace detail;

namespace {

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

}  // namespace

Bytes parse_size(std::string_view text) {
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
  if (bytes < 0 || bytes > kLargestSize.as_double())
    throw Error(quote(text) + " is out of range; a size is 0 to 1024T");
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
  if (!kRateRange.contains(rate))
    throw Error(fmt::format("{} is out of range; {}", quote(text), kRateRangeText));
  return rate;
}

Collective parse_collective(std::string_view text) {
  std::string folded = fold_name(text);
  for (const std::string_view suffix : {"mpi", "perf"}) {
    if (folded.ends_with(suffix)) folded.erase(folded.size() - suffix.size());
  }
  std::vector<std::string> names;
  for (std::size_t i = 0; i < kCollectiveCount; ++i) {
    const auto collective = static_cast<Collective>(i);
    if (fold_name(names.emplace_back(name_of(collective))) == folded) return collective;
  }
  throw Error(unknown_name("collective", text, names));
}

std::string format_size(Bytes size) {
  constexpr std::array<std::string_view, 5> kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  double amount = size.as_double();
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.4g} {}", amount, kUnits.at(unit));
}

}  // namespace collsim
