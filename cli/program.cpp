#include "cli/program.hpp"

#include <csignal>
#include <new>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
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
  using Makers = std::initializer_list<std::unique_ptr<Command> (*)()>;
  std::vector<std::unique_ptr<Command>> commands;
  const auto add = [&](std::string_view heading, Makers makers) {
    for (const auto make : makers) commands.emplace_back(make())->heading = heading;
  };
  add("Predict what you should get", {simulate_command, plan_command, step_command, share_command});
  add("Diagnose why you get less",
      {doctor_command, explain_command, compare_command, accept_command, fabric_command});
  add("Decide what to buy or change", {study_command, place_command, tune_command});
  add("Calibrate to your hardware", {calibrate_command, accuracy_command});
  add("Look up and convert", {presets_command, export_command});
  return commands;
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
