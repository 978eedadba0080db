#include "input/fabric/descriptions.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "input/text/scan.hpp"

namespace collsim::detail::dump {
namespace {

/// Gb/s of one lane. Data is what the line code leaves.
struct LaneSpeed {
  std::string_view name;
  double signalled;
  double data;
};

constexpr std::array<LaneSpeed, 9> kLaneSpeeds = {{{"sdr", 2.5, 2},
                                                   {"ddr", 5, 4},
                                                   {"qdr", 10, 8},
                                                   {"fdr10", 10.3125, 10},
                                                   {"fdr", 14.0625, 13.625},
                                                   {"edr", 25.78125, 25},
                                                   {"hdr", 53.125, 50},
                                                   {"ndr", 106.25, 100},
                                                   {"xdr", 212.5, 200}}};

LinkState rate_of_lanes(std::string_view width, const LaneSpeed* speed) {
  constexpr int kMostLanes = 12;
  const std::int64_t lanes = parse_integer(scan::until(width, "xX")).value_or(0);
  if (speed == kLaneSpeeds.end() || lanes < 1 || lanes > kMostLanes) return {};
  return {Bandwidth::from_gbits(speed->data * static_cast<double>(lanes)), speed->name == "xdr"};
}

}  // namespace

std::string switch_name(std::string_view description) {
  description = trim(description);
  if (!description.starts_with("MF0;")) return std::string(description);
  description.remove_prefix(description.find(';') + 1);
  std::string name(scan::until(description, ":"));
  const auto parts = split(scan::after(description, ":"), '/');
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (parts[i] != "U1") name.append("/").append(parts[i]);
  }
  return name;
}

AdapterName adapter_name(std::string_view description) {
  constexpr std::array<std::string_view, 9> kUnnamed = {
      "localhost", "ubuntu", "debian", "(none)", "unknown", "nvidia", "qlogic", "mellanox", "hca-1"};
  const auto parts = words(description);
  if (parts.empty() || scan::contains(description, "Mellanox Technologies") ||
      scan::contains(description, "ConnectX") ||
      std::ranges::count(kUnnamed, to_lower(scan::until(parts[0], "."))) > 0)
    return {};
  return {std::string(parts[0]), std::string(trim(trim(description).substr(parts[0].size())))};
}

bool is_aggregation_node(std::string_view description) {
  return scan::contains(description, "Aggregation Node");
}

std::string_view quoted(std::string_view text) {
  const std::string_view rest = scan::after(text, "\"");
  return trim(rest.substr(0, rest.rfind('"')));
}

LinkState named_rate(std::string_view width, std::string_view speed) {
  return rate_of_lanes(width, std::ranges::find(kLaneSpeeds, to_lower(speed), &LaneSpeed::name));
}

LinkState signalled_rate(std::string_view width, std::string_view gbits) {
  return rate_of_lanes(
      width, std::ranges::find(kLaneSpeeds, parse_number(gbits).value_or(0), &LaneSpeed::signalled));
}

}  // namespace collsim::detail::dump
