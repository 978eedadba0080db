// The launcher's part of a command line: mpirun, mpiexec, srun and their like, up to the test program.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/notes.hpp"

namespace collsim::detail {

/// Hydra stands for the launchers of MPICH, Intel MPI and Cray's PALS, and Alps for Cray's aprun.
enum class LauncherKind { None, Slurm, OpenMpi, Hydra, Alps };

/// A value, with the option that gave it, as in "srun --gpus".
template <typename Value>
struct Stated {
  Value value;
  std::string option;
};

struct LauncherHost {
  /// Empty for a node of an allocation that names none.
  std::string name;
  /// 0 where none are stated.
  int slots = 0;
};

/// Absent values are not on the line.
struct LauncherLine {
  using Count = std::optional<Stated<int>>;
  LauncherKind kind = LauncherKind::None;
  Count processes;
  Count nodes;
  Count per_node;
  Count per_socket;
  Count per_numa_domain;
  Count per_gpu;
  Count gpus;
  Count gpus_per_node;
  Count gpus_per_process;
  /// Slurm keeps so many nodes together in an NVLink domain.
  Count segment;
  /// So many processes go to each host in turn, where otherwise a host is filled first.
  Count dealt;
  /// Consecutive ranks are on different hosts. Absent: they are if the processes are dealt.
  std::optional<Stated<bool>> ranks_alternate;
  /// Options by which the cores decide how many processes there are, and how many of them a node gets,
  /// unless that is stated too.
  std::string by_cores;
  std::string packed_by;
  /// The GPU of each of a node's processes, as in "3,2,1,0".
  std::string bound_gpus;
  Count gpus_bound_to_process;
  /// An option that gives each process the GPUs near its cores.
  std::string bound_by_cores;
  /// A shell's variable or another batch system's directive, which may hold counts that the line lacks.
  std::string hidden_options;
  std::optional<Stated<std::vector<LauncherHost>>> hosts;
  /// A file's name, or a shell's variable that stands for the hosts.
  std::optional<Stated<std::string>> host_file;
  std::vector<std::string> excluded_hosts;
  /// In all lists so far, also those that a later option replaced.
  std::size_t names_listed = 0;
  /// NCCL_* and CUDA_VISIBLE_DEVICES. A value is empty where it comes from a shell, and is not on the line.
  std::map<std::string, std::string> env;
  /// The same for those set before the last launcher, which it may not pass on. They end up in `env`.
  std::map<std::string, std::string> shell_env;
  Notes notes;
};

/// "all_reduce_perf" for a word such as "./build/all_reduce_perf_mpi"; empty for any other.
std::string_view test_program_named(std::string_view word);

/// Reads up to the test program, and opens no file. Throws Error, naming the option, for a bad value and for
/// a layout that cannot be simulated.
LauncherLine parse_launcher_line(std::string_view line);

/// The arguments, with a pasted launcher and all up to the test program made into the one value of `option`.
/// The paste may also be one quoted argument. Throws Error if a launcher starts no test program, or several.
/// `switches` are the caller's options that take no value, so that a launcher may follow one.
std::vector<std::string> fold_launcher_line(const std::vector<std::string>& arguments,
                                            const std::string& option,
                                            const std::vector<std::string>& switches = {});

}  // namespace collsim::detail
