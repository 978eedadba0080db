// What every JSON result has in common.
#pragma once

#include <string>
#include <string_view>

#include "core/notes.hpp"
#include "input/text/json/text.hpp"
#include "report/formats/table.hpp"

namespace collsim::detail {

/// The text of a result: "version", "command", the keys of `body`, "warnings", "assumptions", and with
/// their codes "notes" and any "finding_notes".
std::string json_result(std::string_view command, const ResultJson& body, const Notes& notes);

ResultJson cell_json(const Cell& cell);
/// An object per row, of the columns that have a key.
ResultJson rows_json(const Table& table);

/// To six significant digits: more than any prediction has, and the same on every machine.
double rounded(double value);

}  // namespace collsim::detail
