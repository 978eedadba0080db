// The results of `simulate` and `explain` for a matrix.
#pragma once

#include <string>

#include "analysis/matrix/matrix.hpp"
#include "report/format.hpp"

namespace collsim::detail {

std::string write_matrix_simulation(const MatrixResult& result, Format format);
std::string write_matrix_explanation(const MatrixResult& result, Format format);

}  // namespace collsim::detail
