// What a log says went wrong: NCCL's warnings, and the last words of a test that died.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::detail {

/// Starts the line in which the script of `accept` names a run's hosts, in case the run dies before it does.
inline constexpr std::string_view kHostsMark = "# Hosts of this run:";
/// The distinct warnings that are kept of one file.
inline constexpr std::size_t kMostLoggedWarnings = 32;

struct LoggedFailure {
  int line = 0;
  /// Empty where the launcher reports it.
  std::string host;
  /// The host only saw a peer go away.
  bool remote = false;
  /// NCCL refused the job's settings, which is no fault of the host.
  bool refused = false;
};

struct LogTrouble {
  std::string file;
  /// From the line of kHostsMark.
  std::vector<std::string> hosts;
  std::vector<LoggedFailure> failures;
  /// Each text after "NCCL WARN", with the hosts that printed it.
  std::map<std::string, std::set<std::string>> warnings;
  /// The first warning that SHARP could not be set up.
  std::string sharp_failure;

  [[nodiscard]] bool empty() const { return hosts.empty() && failures.empty() && warnings.empty(); }
};

/// Takes time linear in the text.
LogTrouble read_trouble(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
