#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "cli/console.hpp"
#include "cli/output_file.hpp"
#include "cli/shared_flags.hpp"

namespace collsim::detail::cli {

enum class Exit {
  Done = 0,
  Degraded = 1,
  BadInput = 2,
  MissingHardware = 3,
  Failure = 70,
  Interrupted = 130
};

/// A command binds its members to flags, then calls the library and prints. It holds no logic of its own.
class Command {
 public:
  struct About {
    std::string_view name;
    std::string_view summary;
    /// Command lines, one to a line.
    std::string_view example;
  };

  virtual ~Command() = default;
  [[nodiscard]] virtual About about() const = 0;
  virtual void declare(Flags& flags) = 0;
  /// May throw Error.
  virtual Exit run() = 0;

  /// The user's question under which the program's help lists it.
  std::string_view heading;

 protected:
  /// Prints the result in the format that was asked for, then the warnings among `notes`.
  void print(const std::function<std::string(Format)>& write, const Notes& notes = {}) const {
    print_result(format_, write, notes);
  }

  // The flags that commands share. Each command declares those that it takes.
  SystemFlags system_;
  EngineFlags engine_;
  OutputFiles outputs_;
  Format format_ = Format::Table;
};

/// Each is defined in the file of its name.
std::unique_ptr<Command> simulate_command();
std::unique_ptr<Command> plan_command();
std::unique_ptr<Command> explain_command();
std::unique_ptr<Command> doctor_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> accept_command();
std::unique_ptr<Command> study_command();
std::unique_ptr<Command> step_command();
std::unique_ptr<Command> share_command();
std::unique_ptr<Command> tune_command();
std::unique_ptr<Command> calibrate_command();
std::unique_ptr<Command> accuracy_command();
std::unique_ptr<Command> fabric_command();
std::unique_ptr<Command> place_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> presets_command();

/// The command that the arguments name, with its flags read. Null if they only asked for help or the version.
Command* parse_command_line(const std::vector<std::unique_ptr<Command>>& commands, int argc,
                            const char* const* argv);

}  // namespace collsim::detail::cli
