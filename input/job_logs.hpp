// The logs that `compare` is given: nccl-tests' output, any job's INFO lines, or the Inspector's records.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "input/nccl_log/info_log.hpp"
#include "input/nccl_log/trouble.hpp"
#include "input/nccl_tests/measured_run.hpp"

namespace collsim::detail {

struct UnreadLog {
  std::string file;
  /// With its place.
  std::string error;
};

struct JobLogs {
  std::vector<MeasuredRun> runs;
  /// One for each file.
  std::vector<InfoLog> info;
  /// One for each file that has any.
  std::vector<LogTrouble> troubles;
  std::vector<UnreadLog> unread;
  Notes notes;
};

inline constexpr std::size_t kMostLogFiles = 100'000;

/// Reads files, and folders with all below them. A log that cannot be used goes into `unread`; a folder's
/// file that is not named like a log is only counted in a note. Throws Error for a path that does not exist,
/// for more than kMostLogFiles, and if nothing can be used.
JobLogs read_job_logs(const std::vector<std::string>& paths, int threads);

}  // namespace collsim::detail
