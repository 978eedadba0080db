#include "cli/command.hpp"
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
    print(catalogue_report);
    return Exit::Done;
  }
};

}  // namespace

std::unique_ptr<Command> presets_command() { return std::make_unique<PresetsCommand>(); }

}  // namespace collsim::detail::cli
