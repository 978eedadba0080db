#include "report/formats/json.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "report/formats/report.hpp"

namespace collsim::detail {
namespace {

constexpr int kResultVersion = 1;

std::string dump_as_utf8(const ResultJson& json, int indent) {
  return json.dump(indent, ' ', false, ResultJson::error_handler_t::replace);
}

}  // namespace

std::string json_result(std::string_view command, const ResultJson& body, const Notes& notes) {
  ResultJson result = {{"version", kResultVersion}, {"command", command}};
  result.update(body);
  result["warnings"] = texts_of(notes.warnings);
  result["assumptions"] = texts_of(notes.assumptions);
  result["notes"] = ResultJson::array();
  for (const Note& note : notes.all()) {
    result[note.kind == Note::Kind::Finding ? "finding_notes" : "notes"].push_back(
        {{"code", note.code}, {"text", note.text}});
  }
  return dump_as_utf8(result, 2) + '\n';
}

ResultJson cell_json(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) return *text;
  if (const auto* whole = std::get_if<std::int64_t>(&cell.value)) return *whole;
  if (const auto* real = std::get_if<double>(&cell.value)) return rounded(*real);
  if (const auto* flag = std::get_if<bool>(&cell.value)) return *flag;
  if (const auto* range = std::get_if<CellRange>(&cell.value))
    return {rounded(range->lower), rounded(range->upper)};
  if (const auto* texts = std::get_if<std::vector<std::string>>(&cell.value)) return *texts;
  if (const auto* json = std::get_if<Cell::Nested>(&cell.value)) return **json;
  return nullptr;
}

ResultJson rows_json(const Table& table) {
  ResultJson rows(table.rows, ResultJson::object());
  for (const Column& column : table.columns) {
    if (!column.key || !column.key->in_json) continue;
    for (std::size_t row = 0; row < table.rows; ++row) {
      if (!std::holds_alternative<Cell::LeftOut>(column.cells[row].value))
        rows[row][column.key->text()] = cell_json(column.cells[row]);
    }
  }
  return rows;
}

std::string write_json(const Report& report) { return report.json(); }

double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

}  // namespace collsim::detail
