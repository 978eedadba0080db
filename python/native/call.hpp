// Runs a command for a caller that has values instead of a command line.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/parallel.hpp"

namespace collsim::detail::python {

/// A flag or an argument by its name in --help, such as "--nodes" or "SYSTEM".
using NamedValue = std::pair<std::string, std::variant<bool, std::string>>;

struct CallOutcome {
  cli::Exit exit = cli::Exit::Done;
  /// There can be both: `compare` judges the other logs when it cannot read one.
  std::optional<cli::KeptResult::Content> result;
  std::optional<std::string> error;
};

/// Never throws, and touches nothing of Python's.
CallOutcome call(const std::string& command, const std::vector<NamedValue>& values, const StopFlag& stop);

}  // namespace collsim::detail::python
