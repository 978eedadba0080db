#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/matrix/entries.hpp"
#include "spec/hosts.hpp"

namespace collsim::detail {
namespace {

/// A matrix, its labels, and room to say what is beyond them.
constexpr std::size_t kMostMatrixCells = 2 * kMaxMatrixRanks;

/// The last line of a matrix is no title. A comma can also be part of a number, so it counts last.
char separator_of_matrix(std::string_view last_line) {
  for (const char separator : {';', '\t', '|', ','}) {
    if (last_line.find(separator) != std::string_view::npos) return separator;
  }
  return ' ';
}

/// Without their quotes and blanks.
std::vector<std::string_view> matrix_cells(std::string_view line, char separator) {
  std::vector<std::string_view> cells;
  bool quoted = false;
  for (std::size_t begin = 0, at = 0; at <= line.size() && cells.size() <= kMostMatrixCells; ++at) {
    if (at < line.size() && line[at] == '"') quoted = !quoted;
    if (at < line.size() && (quoted || line[at] != separator)) continue;
    std::string_view cell = trim(line.substr(begin, at - begin));
    begin = at + 1;
    if (separator == ' ' && cell.empty()) continue;
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"')
      cell = trim(cell.substr(1, cell.size() - 2));
    cells.push_back(cell);
  }
  return cells;
}

/// A cell that is not meant as a number, such as "rank 3".
bool is_matrix_label(std::string_view cell) {
  return !cell.empty() && std::string_view("0123456789+-.").find(cell.front()) == std::string_view::npos;
}

/// A spreadsheet's errors, such as #DIV/0!, are cells.
bool is_matrix_comment(std::string_view line) {
  constexpr auto kErrors =
      std::to_array<std::string_view>({"#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"});
  return line.starts_with('#') &&
         std::ranges::none_of(kErrors, [&](std::string_view error) { return line.starts_with(error); });
}

/// 0, 1, 2 or 1, 2, 3, as pandas and spreadsheets label rows and columns.
bool counts_up(std::span<const std::string_view> cells) {
  const std::int64_t first = cells.empty() ? -1 : parse_integer(cells.front()).value_or(-1);
  if (first != 0 && first != 1) return false;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    if (parse_integer(cells[at]) != first + static_cast<std::int64_t>(at)) return false;
  }
  return true;
}

/// Takes out the marks between thousands, and makes a decimal comma a point.
std::string plain_number(std::string_view cell, char separator) {
  std::string text(cell);
  for (const std::string_view mark : {" ", "'", "_", "\u00A0", "\u202F", "\u2019"}) {
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark))
      text.erase(at, mark.size());
  }
  const std::size_t last = text.find_last_of(".,");
  if (last == std::string::npos) return text;
  const char mark = text[last];
  const auto is_group = [&](std::size_t at) {
    return std::min(text.find_first_not_of("0123456789", at + 1), text.size()) == at + 4;
  };
  const bool alone = text.find_first_of(".,") == last;
  const bool may_group = is_group(last) && (!alone || (last <= 3 && last > 0 && text.front() != '0'));
  if (alone && may_group && separator != ',' && separator != ' ')
    throw Error(
        fmt::format("{} may have thousands or decimals; write it without the \"{}\"", quote(cell), mark));
  const bool groups = may_group && (alone ? mark == ',' : text.find(mark) != last);
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_mark = text[at] == '.' || text[at] == ',';
    if (is_mark && at == last && !groups) {
      plain += '.';
    } else if (!is_mark || !is_group(at)) {
      plain += text[at];
    }
  }
  return plain;
}

/// "C" for 2, as a spreadsheet names its columns.
std::string column_letters(std::size_t column) {
  std::string letters;
  for (++column; column > 0; column = (column - 1) / 26)
    letters.insert(letters.begin(), static_cast<char>('A' + (column - 1) % 26));
  return letters;
}

class CsvMatrixReader {
 public:
  CsvMatrixReader(const std::string& origin, MatrixRanks ranks, Notes& notes)
      : origin_(origin), ranks_(ranks), size_(ranks.count()), notes_(notes) {}

  TrafficMatrix read(std::string_view text) && {
    split_lines(text);
    find_labels();
    check_shape();
    check_label_order();
    warn_if_sorted_as_text();
    TrafficMatrix matrix(ranks_.count());
    for (Rank from = 0; from < ranks_.count(); ++from) {
      for (Rank to = 0; to < ranks_.count(); ++to) {
        try {
          matrix.at(from, to) = entry(rows_[from].cells[first_column_ + to]);
        } catch (const Error& error) {
          throw Error(
              fmt::format("{} ({})", place_of(rows_[from], first_column_ + to), entry_meaning(from, to)),
              error.what());
        }
      }
    }
    return matrix;
  }

 private:
  struct Line {
    std::size_t number = 0;
    std::vector<std::string_view> cells;
    /// Up to the last cell that is not empty.
    std::size_t filled = 0;
  };

  [[nodiscard]] std::string place_of(const Line& line, std::size_t column) const {
    return fmt::format("{0}:{1}: row {1}, column {2}, cell {3}{1}", origin_, line.number, column + 1,
                       column_letters(column));
  }

  void split_lines(std::string_view text) {
    std::vector<std::pair<std::size_t, std::string_view>> lines;
    std::string_view last_filled;
    for (std::size_t number = 1, blanks = 0; !text.empty(); ++number) {
      const std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      const bool is_blank = line.find_first_not_of(" \t,;|\"") == std::string_view::npos;
      if (line.empty() || is_matrix_comment(line) || (is_blank && ++blanks > size_)) continue;
      if (!is_blank) last_filled = line;
      if (lines.size() == kMostMatrixCells)
        throw Error(origin_, fmt::format("has more than the limit of {} rows", kMaxMatrixRanks));
      lines.emplace_back(number, line);
    }
    separator_ = separator_of_matrix(last_filled);
    for (const auto& [number, line] : lines) {
      Line& row = rows_.emplace_back(Line{number, matrix_cells(line, separator_)});
      row.filled = row.cells.size();
      while (row.filled > 0 && row.cells[row.filled - 1].empty()) --row.filled;
      if (row.filled == 0 && row.cells.size() < size_) rows_.pop_back();
    }
    if (std::ranges::all_of(rows_, [](const Line& row) { return row.filled == 0; }))
      throw Error(origin_, "is empty; expected a row of bytes for each rank");
  }

  [[nodiscard]] std::vector<std::string_view> column(std::size_t index) const {
    std::vector<std::string_view> cells;
    cells.reserve(rows_.size());
    for (const Line& row : rows_) cells.push_back(index < row.cells.size() ? row.cells[index] : "");
    return cells;
  }

  /// Lines of words above the numbers are titles and labels. Numbers are labels only if they count up, and
  /// the matrix is square without them. A row without numbers sends nothing, if the matrix needs it.
  void find_labels() {
    const auto is_word = [](std::string_view cell) { return cell.empty() || is_matrix_label(cell); };
    const auto all_words = [&](const std::vector<std::string_view>& cells) {
      return std::ranges::all_of(cells, is_word);
    };
    const auto take_header = [this] {
      if (rows_.front().filled > 0) header_ = std::move(rows_.front());
      rows_.erase(rows_.begin());
    };
    const auto is_needed = [this](const Line& row) {
      return rows_.size() == size_ && row.filled <= 1 && row.cells.size() >= size_;
    };
    while (rows_.size() > 1 && all_words(rows_.front().cells) && !is_needed(rows_.front())) take_header();
    const std::span top(rows_.front().cells.data(), rows_.front().filled);
    const std::span numbers(std::ranges::find_if_not(top, is_word), top.end());
    const std::size_t columns = counts_up(numbers) ? numbers.size() : 0;
    if (rows_.size() > size_ + (columns == size_ ? 1 : 0))
      std::erase_if(rows_, [](const Line& row) { return row.filled == 0; });
    if (columns > 0 && columns + 1 == rows_.size()) take_header();

    const std::size_t width = std::ranges::max(rows_, {}, &Line::filled).filled;
    while (first_column_ + rows_.size() < width && all_words(column(first_column_))) ++first_column_;
    if (first_column_ + rows_.size() < rows_.front().cells.size() && counts_up(column(first_column_)))
      ++first_column_;
    if (std::ranges::all_of(column(first_column_), is_matrix_label) && size_ > 1) ++first_column_;
  }

  void check_shape() const {
    const auto columns_of = [this](const Line& row) {
      const std::size_t end = std::clamp(first_column_ + size_, row.filled, row.cells.size());
      return end - std::min(end, first_column_);
    };
    const auto odd = std::ranges::find_if(rows_, [&](const Line& row) { return columns_of(row) != size_; });
    if (odd == rows_.end() && rows_.size() == size_) return;
    const bool alike =
        std::ranges::all_of(rows_, [&](const Line& row) { return columns_of(row) == columns_of(rows_[0]); });
    const std::string shape = wrong_shape_text(rows_.size(), columns_of(rows_[0]), ranks_);
    if (odd != rows_.end()) {
      const std::size_t columns = columns_of(*odd);
      throw Error(place_of(*odd, first_column_ + std::min(columns, size_)),
                  alike ? shape
                        : fmt::format("the row has {}, but the job has {}", count_of(columns, "value"),
                                      count_of(size_, "rank")));
    }
    throw Error(place_of(rows_.size() > size_ ? rows_[size_] : Line{rows_.back().number + 1}, first_column_),
                shape);
  }

  /// Rows and columns go by their place, so a table of which only the rows were sorted would be misread.
  void check_label_order() const {
    if (first_column_ == 0 || header_.filled < size_) return;
    const std::vector<std::string_view> rows = column(first_column_ - 1);
    const auto columns = std::span(header_.cells).subspan(header_.filled - size_, size_);
    const auto [row, other] = std::ranges::mismatch(rows, columns);
    if (row == rows.end() || !std::ranges::is_permutation(rows, columns)) return;
    throw Error(place_of(rows_[row - rows.begin()], first_column_ - 1),
                fmt::format("this row is {} and its column {}; put both in the order of the ranks",
                            quote(*row), quote(*other)));
  }

  /// A pivot table puts rank10 before rank2.
  void warn_if_sorted_as_text() {
    if (first_column_ == 0) return;
    const std::vector<std::string_view> labels = column(first_column_ - 1);
    const auto odd = std::ranges::is_sorted_until(labels, natural_less);
    if (odd == labels.end() || !std::ranges::is_sorted(labels)) return;
    notes_.warn("matrix-label-order",
                fmt::format("the matrix has {} before {}, and rows and columns are ranks by their place",
                            quote(*std::prev(odd)), quote(*odd)));
  }

  Bytes entry(std::string_view cell) {
    std::int64_t whole = 0;
    const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), whole);
    if (error == std::errc() && end == cell.data() + cell.size())
      return matrix_entry(static_cast<double>(whole), notes_);
    if (cell.empty() || cell == "-") {
      notes_.assume("matrix-blanks", "an empty cell of the matrix sends nothing");
      return {};
    }
    const std::string plain = plain_number(cell.substr(cell.starts_with('+') ? 1 : 0), separator_);
    if (const auto number = parse_number(plain)) return matrix_entry(*number, notes_);
    return matrix_entry(parse_size(is_matrix_label(cell) ? cell : plain).as_double(), notes_);
  }

  const std::string& origin_;
  MatrixRanks ranks_;
  std::size_t size_;
  Notes& notes_;
  char separator_ = ',';
  /// The last line above the numbers.
  Line header_;
  std::vector<Line> rows_;
  std::size_t first_column_ = 0;
};

}  // namespace

TrafficMatrix parse_csv_matrix(std::string_view text, const std::string& origin, MatrixRanks ranks,
                               Notes& notes) {
  return CsvMatrixReader(origin, ranks, notes).read(text);
}

}  // namespace collsim::detail
