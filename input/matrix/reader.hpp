// A matrix of bytes between ranks, from a spreadsheet's CSV or NumPy's .npy.
#pragma once

#include <string>
#include <string_view>

#include "core/notes.hpp"
#include "spec/traffic_matrix.hpp"

namespace collsim::detail {

/// The size that a matrix must have.
struct MatrixRanks {
  int nodes = 1;
  int per_node = 1;
  [[nodiscard]] int count() const { return nodes * per_node; }
};

/// `source` is a file, or the CSV itself if it has a line end. Throws Error that names the cell.
TrafficMatrix load_matrix(const std::string& source, MatrixRanks ranks, Notes& notes);

TrafficMatrix parse_csv_matrix(std::string_view text, const std::string& origin, MatrixRanks ranks,
                               Notes& notes);
TrafficMatrix parse_npy_matrix(std::string_view content, const std::string& origin, MatrixRanks ranks,
                               Notes& notes);

}  // namespace collsim::detail
