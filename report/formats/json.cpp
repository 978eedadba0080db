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

ResultJson cell_json(const Cell& cell) {
  if (const auto* text = std::get_if<std::string>(&cell.value)) return *text;
  if (const auto* whole = std::get_if<std::int64_t>(&cell.value)) return *whole;
  if (const auto* real = std::get_if<double>(&cell.value)) return rounded(*real);
  if (const auto* flag = std::get_if<bool>(&cell.value)) return *flag;
  return nullptr;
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

ResultJson rows_json(const Table& table) {
  ResultJson rows = ResultJson::array();
  for (const Column& column : table.columns) {
    for (std::size_t row = 0; column.key && row < table.rows; ++row)
      rows[row][column.key->text()] = cell_json(column.cells[row]);
  }
  return rows;
}

std::string write_json(const Report& report) { return report.json(); }

double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

}  // namespace collsim::detail
