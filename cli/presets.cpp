#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/shared_flags.hpp"
#include "report/commands/catalogue.hpp"

namespace collsim::detail::cli {
namespace {

class PresetsCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"presets", "List the built-in systems and parts",
            "collsim presets\ncollsim presets --format json"};
  }

  void declare(Flags& flags) override { declare_format(flags, format_); }

  Exit run() override {
    print_result(format_, catalogue_report);
    return Exit::Done;
  }

 private:
  Format format_ = Format::Table;
};

}  // namespace

std::unique_ptr<Command> presets_command() { return std::make_unique<PresetsCommand>(); }

}  // namespace collsim::detail::cli
