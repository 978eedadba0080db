#include "report/commands/study_figure.hpp"

#include <fmt/format.h>

#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/commands/row_json.hpp"

namespace collsim::detail {
namespace {

/// Up to here a call's time is mostly latency, and its bandwidth says little.
constexpr Bytes kLargestSmallMessage = kMiB;

}  // namespace

std::string StudyFigure::value_text() const {
  return fmt::format(fmt::runtime(value < 1 ? "{:.3g}" : "{:.1f}"), value);
}

std::string measure_subject(const Measure& measure, const StudyRow::Result& result) {
  if (result.step) return measure.name == "step" ? "a training step" : "the training step " + measure.name;
  std::string text = fmt::format("{} of {}", name_of(result.collective), format_size(measure.sizes.front()));
  if (measure.sizes.size() > 1) text += " to " + format_size(measure.sizes.back());
  if (result.row.tokens) {
    const auto fewest = result.points.empty() ? result.row.tokens : result.points.front().second.tokens;
    text = fmt::format("{} of {}{}", name_of(result.collective),
                       fewest == result.row.tokens ? "" : fmt::format("{} to ", fewest.value_or(0)),
                       size_text(result.row));
  }
  const auto counts = mapped(measure.nodes, [](int nodes) { return std::to_string(nodes); });
  return counts.empty() ? text : fmt::format("{} on {} nodes", text, in_words(counts));
}

std::string_view study_unit(const Measure& measure, const StudyRow::Result* result) {
  if (result != nullptr && result->row.tokens) return "us";
  if (measure.is_step) return "ms";
  return measure.sizes.back() <= kLargestSmallMessage ? "us" : "GB/s";
}

StudyFigure study_figure(const StudyRow::Result& result) {
  const Row& row = result.row;
  const std::string_view unit = study_unit({.sizes = {row.size}, .is_step = result.step != nullptr}, &result);
  if (result.step) return {unit, row.time.ms(), {row.interval.lower.ms(), row.interval.upper.ms()}};
  if (unit == "us") return {unit, row.time.us(), time_range(row.interval)};
  return {unit, row.busbw.gbytes(), busbw_range(row)};
}

}  // namespace collsim::detail
