#include "report/commands/study_figure.hpp"

#include <fmt/format.h>

#include "report/commands/row_json.hpp"

namespace collsim::detail {
namespace {

/// Up to here a call's time is mostly latency, and its bandwidth says little.
constexpr Bytes kLargestSmallMessage = kMiB;

}  // namespace

std::string StudyFigure::value_text() const {
  return fmt::format(fmt::runtime(value < 1 ? "{:.3g}" : "{:.1f}"), value);
}

std::string_view study_unit(const Measure& measure) {
  if (measure.is_step) return "ms";
  return measure.size <= kLargestSmallMessage ? "us" : "GB/s";
}

StudyFigure study_figure(const StudyRow::Result& result) {
  const Row& row = result.row;
  const std::string_view unit = study_unit({.size = row.size, .is_step = result.step != nullptr});
  if (result.step) return {unit, row.time.ms(), {row.interval.lower.ms(), row.interval.upper.ms()}};
  if (row.size <= kLargestSmallMessage) return {unit, row.time.us(), time_range(row.interval)};
  return {unit, row.busbw.gbytes(), busbw_range(row)};
}

}  // namespace collsim::detail
