#include "core/process.hpp"

#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

namespace collsim::detail {

FinishedProcess run_process(std::vector<std::string> command, std::string_view input) {
  std::vector<char*> arguments(command.size() + 1);
  for (std::size_t i = 0; i < command.size(); ++i) arguments[i] = command[i].data();
  // Files in memory stand in for pipes, which would block when both fill.
  const int in = memfd_create("input", MFD_CLOEXEC);
  const int out = memfd_create("output", MFD_CLOEXEC);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
  const bool ready = out >= 0 && pwrite(in, input.data(), input.size(), 0) == std::ssize(input);
  pid_t child = 0;
  const int failure =
      ready ? posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ) : errno;
  posix_spawn_file_actions_destroy(&actions);

  FinishedProcess finished{.start_error = {failure, std::generic_category()}};
  int status = 0;
  if (ready && failure == 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status)) {
    std::string& output = finished.output;
    output.resize(static_cast<std::size_t>(lseek(out, 0, SEEK_END)));
    if (pread(out, output.data(), output.size(), 0) == std::ssize(output))
      finished.exit_code = WEXITSTATUS(status);
  }
  close(in);
  close(out);
  return finished;
}

std::filesystem::path own_program() {
  // The archive's launcher runs the loader as the program, and names itself in the first argument.
  if (getauxval(AT_BASE) == 0) return program_invocation_name;
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

}  // namespace collsim::detail
