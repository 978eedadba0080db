#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace collsim::detail {

struct FinishedProcess {
  /// Why it did not start, if it did not.
  std::error_code start_error;
  /// -1 unless it exited by itself.
  int exit_code = -1;
  std::string output;
};

/// Runs a program from the PATH, with no shell, and waits for it. Its standard error is ours.
FinishedProcess run_process(std::vector<std::string> command, std::string_view input = {});

/// The file that starts this program. Empty if that is unknown.
std::filesystem::path own_program();

}  // namespace collsim::detail
