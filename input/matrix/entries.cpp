#include "input/matrix/entries.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"

namespace collsim::detail {

Bytes matrix_entry(double bytes, Notes& notes) {
  if (std::isnan(bytes)) throw Error("it is not a number; write 0 where nothing is sent");
  if (bytes < 0) throw Error(fmt::format("{} is negative; an entry is 0 bytes or more", bytes));
  if (bytes > kLargestMatrixEntry.as_double())
    throw Error(fmt::format("{} is above the limit of {}", bytes, format_size(kLargestMatrixEntry)));
  const Bytes whole(std::llround(bytes));
  if (whole.as_double() != bytes)
    notes.warn("matrix-rounded", "the matrix has fractions; its entries are taken as bytes, and rounded");
  return whole;
}

std::string entry_meaning(Rank from, Rank to) {
  return fmt::format("what rank {} sends to rank {}", from, to);
}

std::string wrong_shape_text(std::size_t rows, std::size_t columns, MatrixRanks ranks) {
  const bool fits = rows == columns && rows > 0 && rows % ranks.per_node == 0;
  return fmt::format(
      "the matrix has {} and {}, but the job has {} ({} x {}) and needs a row and a column for each{}",
      count_of(rows, "row"), count_of(columns, "column"), count_of(ranks.count(), "rank"), ranks.nodes,
      ranks.per_node, fits ? fmt::format("; --nodes {} would fit", rows / ranks.per_node) : "");
}

}  // namespace collsim::detail
