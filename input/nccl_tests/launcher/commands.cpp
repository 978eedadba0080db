#include "input/nccl_tests/launcher/commands.hpp"

#include "input/nccl_tests/launcher/shell_words.hpp"

namespace collsim::detail::launch {

LauncherKind launcher_named(std::string_view word) {
  const std::string_view name = command_name(word);
  if (is_among(name, "srun salloc sbatch")) return LauncherKind::Slurm;
  if (is_among(name, "mpirun orterun prterun mpirun.openmpi mpiexec.openmpi")) return LauncherKind::OpenMpi;
  if (is_among(name, "mpiexec mpiexec.hydra mpirun.mpich mpiexec.mpich")) return LauncherKind::Hydra;
  return name == "aprun" ? LauncherKind::Alps : LauncherKind::None;
}

bool is_unread_launcher(std::string_view word) {
  return is_among(
      command_name(word),
      "jsrun lrun flux ibrun mpirun_rsh mpiexec_mpt prun oshrun torchrun horovodrun deepspeed bsub "
      "qsub pdsh clush");
}

bool is_known_command(std::string_view word) {
  return launcher_named(word) != LauncherKind::None || is_unread_launcher(word) ||
         is_among(
             command_name(word),
             "env export time timeout sudo nohup exec stdbuf numactl taskset bash sh singularity apptainer "
             "docker podman enroot shifter nsys");
}

bool names_test_program(std::string_view word) {
  return !is_assignment(word) && !word.starts_with('-') && !test_program_named(word).empty();
}

}  // namespace collsim::detail::launch
