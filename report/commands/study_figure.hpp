#pragma once

#include <string>
#include <string_view>

#include "analysis/study/study.hpp"
#include "report/formats/table.hpp"

namespace collsim::detail {

/// A result in the unit that people use for it: a step in ms, a small message or tokens in µs, a large one in
/// GB/s.
struct StudyFigure {
  std::string_view unit;
  double value = 0;
  /// The 80% interval.
  CellRange interval;

  [[nodiscard]] std::string value_text() const;
};

/// Such as "all_reduce of 1 GiB", or "alltoall of 1 MiB to 1 GiB on 8 and 32 nodes".
std::string measure_subject(const Measure& measure, const StudyRow::Result& result);
/// `result` is any of the measure's, or null.
std::string_view study_unit(const Measure& measure, const StudyRow::Result* result);
StudyFigure study_figure(const StudyRow::Result& result);

}  // namespace collsim::detail
