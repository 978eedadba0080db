// The cells of one table row, which other output may have cut into pieces.
#pragma once

#include <span>

#include "input/nccl_tests/logged_test.hpp"

namespace collsim::detail::logs {

using Words = std::span<const std::string_view>;

/// What the header says about the columns.
struct Columns {
  bool root = false;
  bool cpu_time = false;
  /// Of the out-of-place half: 4, or more with per-iteration figures.
  std::size_t per_half = 4;
};

/// Absent if `words` is not the header line.
std::optional<Columns> header_columns(Words words);

/// Whether the words are mostly figures, as those of a row are even when it is damaged.
bool resembles_row(Words words);

/// Where the size is, in a line that holds the start of a row. A launcher's prefix may touch it.
std::optional<std::size_t> start_of_row(std::string_view line);

class RowText {
 public:
  /// The row that starts anywhere in `words`: what comes before it is a launcher's prefix.
  static std::optional<RowText> find(Words words, int line, const std::vector<LoggedRank>& ranks);

  /// Takes `words` if they continue this row, which other output interrupted.
  bool resume(Words words, const std::optional<Columns>& columns, const std::vector<LoggedRank>& ranks);
  /// Absent if the row ends before its first time and rate, or its pieces do not belong together.
  [[nodiscard]] std::optional<LoggedRow> parse(const std::optional<Columns>& columns) const;
  [[nodiscard]] int line() const { return line_; }

 private:
  void take_cells(Words words, const std::vector<LoggedRank>& ranks);
  /// The index of the first time.
  [[nodiscard]] std::size_t first_figure(const std::optional<Columns>& columns) const;

  int line_ = 0;
  std::size_t prefix_words_ = 0;
  bool spliced_ = false;
  std::vector<std::string> cells_;
};

}  // namespace collsim::detail::logs
