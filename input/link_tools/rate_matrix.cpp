#include "input/link_tools/rate_matrix.hpp"

#include <fmt/format.h>

#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr double kLeastMatrixGbytes = 1e-3;
constexpr double kMostMatrixGbytes = 1e6;

std::optional<int> matrix_index(std::string_view word) {
  const auto number = parse_integer(word);
  if (!number || *number < 0 || *number > kMaxDeviceNumber) return std::nullopt;
  return static_cast<int>(*number);
}

std::vector<int> matrix_columns(const std::vector<std::string_view>& labels, const std::string& place) {
  std::vector<int> columns;
  for (const auto label : labels) {
    if (const auto column = matrix_index(label)) {
      columns.push_back(*column);
    } else if (label != labels.front()) {
      throw Error(place, "expected the table's device numbers, found " + quote(label));
    }
  }
  if (columns.empty()) throw Error(place, "expected the table's device numbers");
  return columns;
}

void read_matrix_row(int row, const std::vector<std::string_view>& fields, const std::vector<int>& columns,
                     const std::string& place, std::vector<RateCell>& cells) {
  if (fields.size() != columns.size() + 1) {
    throw Error(place, fmt::format("the row has {} cells, but the table has {} columns; is it cut off?",
                                   fields.size() - 1, columns.size()));
  }
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto gbytes = parse_number(fields[i + 1]);
    if (to_upper(fields[i + 1]) == "N/A" || gbytes == 0.0) continue;
    if (!gbytes || *gbytes < kLeastMatrixGbytes || *gbytes > kMostMatrixGbytes) {
      throw Error(place, "expected a rate in GB/s or N/A, found " + quote(fields[i + 1]));
    }
    cells.push_back({row, columns[i], Bandwidth::from_gbytes(*gbytes)});
  }
}

}  // namespace

std::vector<RateCell> read_rate_matrix(const std::vector<std::string_view>& lines, std::size_t title,
                                       std::string_view title_start, const std::string& origin) {
  std::size_t prefix = words(lines[title].substr(0, lines[title].find(title_start))).size();
  std::vector<int> columns;
  std::vector<RateCell> cells;
  for (std::size_t line = title + 1; line < lines.size(); ++line) {
    auto fields = words(lines[line]);
    // Then the words before the title were only its own, such as a heading's marks.
    if (columns.empty() && !fields.empty() && (fields[0] == "0" || fields[0] == "D\\D")) prefix = 0;
    if (fields.size() <= prefix) continue;
    fields.erase(fields.begin(), fields.begin() + static_cast<std::ptrdiff_t>(prefix));
    const std::string place = fmt::format("{}:{}", origin, line + 1);
    if (columns.empty()) {
      columns = matrix_columns(fields, place);
    } else if (const auto row = matrix_index(fields.front())) {
      read_matrix_row(*row, fields, columns, place, cells);
    } else {
      break;
    }
  }
  return cells;
}

}  // namespace collsim::detail
