// The launcher's part of a command line: mpirun, mpiexec, srun and their like, up to the test program.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::detail {

/// Absent values are not on the line.
struct LauncherLine {
  std::optional<int> processes;
  std::optional<int> processes_per_node;
  std::optional<int> nodes;
  /// Ranks are dealt to the hosts in turn.
  bool round_robin = false;
  /// NCCL_* and CUDA_VISIBLE_DEVICES.
  std::map<std::string, std::string> env;
  /// Those of them that are passed on from a shell, with no value on the line.
  std::vector<std::string> inherited;
  /// In rank order.
  std::vector<std::string> hosts;
};

/// "all_reduce_perf" for a word such as "./build/all_reduce_perf_mpi"; empty for any other.
std::string_view test_program_named(std::string_view word);

/// Options that do not shape the job are passed over. Throws Error for a count that is no number.
LauncherLine parse_launcher_line(std::string_view line);

/// The arguments, with a pasted launcher and all up to the test program made into the one value of `option`.
/// The paste may also be one quoted argument. Throws Error if a launcher starts no test program.
std::vector<std::string> fold_launcher_line(const std::vector<std::string>& arguments,
                                            const std::string& option);

}  // namespace collsim::detail
