#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace probe {

using Deadline = std::chrono::steady_clock::time_point;
using Environment = std::map<std::string, std::string>;

Environment own_environment();

/// The file that starts this program.
std::string own_program();

/// A program whose output and errors are read by the line. It is killed with its owner.
class ChildProcess {
 public:
  /// Throws if it cannot be started.
  ChildProcess(std::vector<std::string> command, const Environment& environment);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Empty at the deadline, and at the end of the output.
  std::optional<std::string> read_line(Deadline deadline);
  [[nodiscard]] bool has_ended() const { return ended_; }

 private:
  pid_t id_ = 0;
  int output_ = -1;
  std::string unread_;
  bool ended_ = false;
};

}  // namespace probe
