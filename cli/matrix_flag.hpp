// --matrix, which `simulate` and `explain` take.
#pragma once

#include <optional>
#include <string>

#include "analysis/matrix/matrix.hpp"
#include "cli/shared_flags.hpp"

namespace collsim::detail::cli {

class MatrixFlag {
 public:
  void declare(Flags& flags);
  [[nodiscard]] bool given() const { return source_.has_value(); }
  /// Throws Error if `flag`, which a matrix would ignore, is given with it.
  void refuse_beside(std::string_view flag, bool is_given) const;
  [[nodiscard]] MatrixResult run(const SystemFlags& system, const EngineFlags& engine, bool explained) const;

 private:
  std::optional<std::string> source_;
};

}  // namespace collsim::detail::cli
