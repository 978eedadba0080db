// The options of each launcher, as its manual lists them.
#pragma once

#include <string_view>

#include "input/nccl_tests/launcher/line.hpp"

namespace collsim::detail::launch {

/// What an option says about the job.
enum class Role {
  None,
  Processes,
  Nodes,
  PerNode,
  OnePerNode,
  PerSocket,
  PerNumaDomain,
  PerGpu,
  Gpus,
  GpusPerNode,
  GpusPerProcess,
  /// A list of Slurm's resources, of which only GPUs count.
  ResourcesPerNode,
  ResourcesPerProcess,
  GpuBinding,
  Segment,
  ByCores,
  ByNode,
  MapBy,
  PerResource,
  RankBy,
  Distribution,
  Hosts,
  HostFile,
  ExcludedHosts,
  Variable,
  Export,
  OnlyVariables,
  /// Open MPI's own list, with semicolons.
  VariableList,
  /// One of Open MPI's parameters, which may stand for an option.
  Parameter,
  /// Its value is the command to run.
  Command,
  /// It places the processes in a way that cannot be told from the line.
  Refused,
};

/// The words that follow an option. An `Attached` value is only ever part of the option's own word.
enum class Values { None, Attached, Maybe, One, Two };

struct LauncherOption {
  LauncherKind kind;
  Role role;
  Values values;
  /// Without dashes, and separated by blanks.
  std::string_view names;
};

/// Null for an unknown name. The launchers of MPI share their command's name, so an option of another one
/// is found too. Slurm takes any unambiguous start of a long name.
const LauncherOption* find_option(LauncherKind kind, std::string_view name);

/// The role of a variable that a launcher reads in place of an option.
Role role_of_variable(LauncherKind kind, std::string_view name);

}  // namespace collsim::detail::launch
