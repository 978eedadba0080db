// The words of a pasted matrix. A terminal drops the tab at which it wraps a line, and so glues two together.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "input/node/topo_matrix/table.hpp"

namespace collsim::detail {

/// A line's words, without terminal escapes (which often lose their ESC when pasted) and Markdown's marks.
std::vector<std::string> matrix_words(std::string_view line);

std::optional<MatrixCell> parse_matrix_cell(std::string_view word);

/// Parts "NIC8NIC9" and "NIC11CPU".
std::vector<std::string> unglued_labels(const std::vector<std::string>& words);

/// Parts "NIC10SYS", "NODENODE", "SYS0-31" and "0N/A".
std::vector<std::string> unglued_row(const std::vector<std::string>& words);

}  // namespace collsim::detail
