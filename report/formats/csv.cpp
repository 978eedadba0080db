#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"

namespace collsim::detail {
namespace {

/// Text stays text in a spreadsheet: what would start a formula gets a leading "'".
std::string csv_text(std::string_view text) {
  std::string field;
  const std::size_t first = text.find_first_not_of(' ');
  if (first != std::string_view::npos && text.find_first_of("=+-@\t\r\n") == first) field += '\'';
  for (const char character : text) field.append(character == '"' ? 2 : 1, character);
  return text.find_first_of(",;\"\t\r\n") == std::string_view::npos ? field : fmt::format("\"{}\"", field);
}

std::string csv_field(const Cell& cell, std::string_view separator) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) return csv_text(*text);
  if (const auto* whole = std::get_if<std::int64_t>(&cell.value)) return std::to_string(*whole);
  if (const auto* flag = std::get_if<bool>(&cell.value)) return *flag ? "true" : "false";
  if (const auto* texts = std::get_if<std::vector<std::string>>(&cell.value))
    return csv_text(join(*texts, separator));
  if (const auto* range = std::get_if<CellRange>(&cell.value))
    return csv_field(range->lower, "") + ',' + csv_field(range->upper, "");
  if (const auto* json = std::get_if<Cell::Nested>(&cell.value)) return csv_text((*json)->dump());
  const auto* real = std::get_if<double>(&cell.value);
  return real != nullptr && std::isfinite(*real) ? fmt::format("{}", rounded(*real)) : "";
}

}  // namespace

std::string write_csv(const Report& report) {
  const Table table = report.table();
  std::vector<std::string> lines(table.rows + 1);
  const char* separator = "";
  for (const Column& column : table.columns) {
    if (!column.key || !column.key->in_csv) continue;
    const ColumnKey& key = *column.key;
    lines[0] += separator + csv_text(key.text(column.holds_ranges ? "_lower" : ""));
    if (column.holds_ranges) lines[0] += ',' + csv_text(key.text("_upper"));
    for (std::size_t row = 0; row < table.rows; ++row) {
      const std::string field = csv_field(column.cells[row], key.separator);
      lines[row + 1] += separator + (column.holds_ranges && field.empty() ? "," : field);
    }
    separator = ",";
  }
  return join(lines, "\n") + '\n';
}

}  // namespace collsim::detail
