// What simulate, explain and study all say about one operation.
#pragma once

#include <span>
#include <vector>

#include "predict/simulator.hpp"
#include "report/formats/json.hpp"

namespace collsim::detail {

Table row_columns(std::span<const Row> rows);
ResultJson row_json(const Row& row);
/// In microseconds.
CellRange time_range(Interval interval);
/// The 80% interval of the row's busbw, in GB/s.
CellRange busbw_range(const Row& row);
/// "221 to 263".
std::string busbw_interval_text(const Row& row);
/// "Ring LL128".
std::string choice_text(const Choice& choice);
/// The same, or the mode of a dispatch or a combine.
std::string choice_text(const Row& row);
/// "1 GiB", or "128 tokens".
std::string size_text(const Row& row);
Cell scenario_cell(const Scenario& scenario);
ResultJson bottleneck_json(const Bottleneck& bottleneck);
/// Empty for -1.
Cell node_or_null(int node);

/// Splits rows that are in order of size into neighbours that are `alike` with the first of them.
template <typename Sized>
std::vector<std::span<const Sized>> size_ranges(std::span<const Sized> rows, const auto& alike) {
  std::vector<std::span<const Sized>> ranges;
  while (!rows.empty()) {
    std::size_t count = 1;
    while (count < rows.size() && alike(rows.front(), rows[count])) ++count;
    ranges.push_back(rows.first(count));
    rows = rows.subspan(count);
  }
  return ranges;
}

}  // namespace collsim::detail
