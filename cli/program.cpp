#include "cli/program.hpp"

#include <array>
#include <csignal>
#include <new>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/mapped.hpp"
#include "core/parallel.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail::cli {
namespace {

StopFlag ctrl_c;

/// The first Ctrl-C lets the work unwind; a second one ends the process at once.
void stop_on_interrupt() {
  struct sigaction action {};
  action.sa_handler = [](int) { ctrl_c.request(); };
  action.sa_flags = SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

Exit exit_for(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::BadInput: return Exit::BadInput;
    case Error::Kind::MissingHardware: return Exit::MissingHardware;
    case Error::Kind::Interrupted: return Exit::Interrupted;
  }
  return Exit::Failure;
}

}  // namespace

std::vector<std::unique_ptr<Command>> all_commands() {
  constexpr std::array kMakers = {simulate_command, plan_command,   explain_command,   doctor_command,
                                  compare_command,  accept_command, study_command,     step_command,
                                  share_command,    tune_command,   calibrate_command, accuracy_command,
                                  fabric_command,   place_command,  export_command,    presets_command};
  return mapped(kMakers, [](const auto make) { return make(); });
}

Exit run_guarded(const std::function<Exit()>& work, const std::function<void(const std::string&)>& fail) {
  try {
    const InputGuard guard;
    verbose_text() = false;
    return work();
  } catch (const Error& error) {
    fail(error.what());
    return exit_for(error.kind());
  } catch (const std::bad_alloc&) {
    fail("out of memory; try --engine fast, --jobs 1 or fewer nodes");
    return Exit::BadInput;
  } catch (const std::exception& error) {
    fail(std::string("a bug in collsim: ") + error.what());
    return Exit::Failure;
  }
}

Exit run_program(int argc, const char* const* argv) {
  const StopScope scope(ctrl_c);
  stop_on_interrupt();
  const auto work = [&] {
    const auto commands = all_commands();
    Command* command = parse_command_line(commands, argc, argv);
    return command != nullptr ? command->run() : Exit::Done;
  };
  return run_guarded(work, print_error);
}

}  // namespace collsim::detail::cli
