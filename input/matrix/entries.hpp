// What every format of a matrix checks.
#pragma once

#include <string>

#include "input/matrix/reader.hpp"

namespace collsim::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Throws Error with the cause, to which the caller adds the cell.
Bytes matrix_entry(double bytes, Notes& notes);
/// "what rank 3 sends to rank 5".
std::string entry_meaning(Rank from, Rank to);
/// What is wrong with this shape, and the --nodes that would fit it.
std::string wrong_shape_text(std::size_t rows, std::size_t columns, MatrixRanks ranks);

}  // namespace collsim::detail
