#include "input/curves.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/parameters.hpp"
#include "input/scenario/reader.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr double kShortestCurveUs = 1e-3;
constexpr double kLongestCurveUs = 1e11;

Duration curve_time(const JsonValue& us) {
  return Duration::from_us(us.as_number(kShortestCurveUs, kLongestCurveUs));
}

/// A curve's own text, or else its file's.
std::string curve_label(const JsonValue& curve, const JsonValue& file, std::string_view key,
                        const std::string& fallback) {
  const auto value = curve.find(key) ? curve.find(key) : file.find(key);
  return value ? value->as_text() : fallback;
}

/// The keys of a curve's scenario replace those of the file's.
JsonValue curve_scenario(const JsonValue& curve, const JsonValue& file) {
  const auto shared = file.find("curves") ? file.find("scenario") : std::nullopt;
  if (!shared) return curve.at("scenario");
  std::vector<Override> changes;
  if (const auto own = curve.find("scenario")) {
    for (const auto& [key, value] : own->members())
      changes.push_back({"/" + key, value.dump(), value.place()});
  }
  return shared->with(changes);
}

std::map<std::string, double> emulated_parameters(const JsonValue& profile) {
  std::map<std::string, double> values;
  const std::vector<Parameter> table = Parameters().all();
  for (const auto& [name, value] : profile.at("parameters").members()) {
    const auto known = std::ranges::find(table, name, &Parameter::name);
    if (known == table.end())
      value.fail("there is no such parameter; `collsim calibrate --list` shows them all");
    values[name] = value.as_number(kShortestCurveUs, std::min(known->maximum, kLongestCurveUs));
  }
  return values;
}

}  // namespace

void read_curve_rows(const JsonValue& curve, MeasuredCurve& result) {
  const auto rows = curve.at("rows").items();
  if (rows.empty() || rows.size() > kMaxSweepSizes) {
    curve.at("rows").fail(fmt::format("expected from 1 to {} rows", kMaxSweepSizes));
  }
  for (const auto& row : rows) {
    const auto cells = row.items();
    if (cells.size() != 2) row.fail("expected [bytes, microseconds]");
    result.rows.push_back({cells[0].as_size(), curve_time(cells[1])});
  }
  result.nccl_estimates.resize(rows.size());
  const auto listed = curve.find("nccl_estimate_us");
  if (!listed) return;
  const auto estimates = listed->items();
  if (estimates.size() != rows.size()) listed->fail("expected one estimate, or null, for each row");
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (estimates[i].dump() != "null") result.nccl_estimates[i] = curve_time(estimates[i]);
  }
}

std::vector<MeasuredCurve> read_curves(const JsonValue& file, const std::filesystem::path& folder,
                                       std::vector<std::string>& passed_over) {
  file.check_version();
  const auto list = file.find("curves");
  std::vector<MeasuredCurve> curves;
  for (const auto& curve : list ? list->items() : std::vector{file}) {
    const std::string id = curve.find("id") ? curve.at("id").as_text() : curve.place();
    const auto grade = curve.find("grade");
    if (grade && grade->as_choice({"scored", "approximate", "faulty"}) != 0) {
      passed_over.push_back(id);
      continue;
    }
    curves.push_back({.id = id,
                      .site = curve_label(curve, file, "site", std::string(kLocalSite)),
                      .source = curve_label(curve, file, "source", file.place()),
                      .scenario = read_scenario(curve_scenario(curve, file), folder)});
    read_curve_rows(curve, curves.back());
    if (const auto profile = curve.find("profile")) curves.back().emulated = emulated_parameters(*profile);
  }
  return curves;
}

}  // namespace collsim::detail
