#include "analysis/tune/tune.hpp"

#include <algorithm>

#include "cli/command.hpp"
#include "report/commands/tuned.hpp"
#include "report/export/tuner_file.hpp"

namespace collsim::detail::cli {
namespace {

class TuneCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"tune", "Where does another algorithm, protocol or channel count beat NCCL's choice?",
            "collsim tune dgx-h100 --nodes 4 --output tuner.conf\n"
            "collsim tune dgx-a100 --nodes 16 --collective all_gather -b 64K -e 1G"};
  }

  void declare(Flags& flags) override {
    flags.option("--output", "FILE", "Write the rules as a file for collsim's NCCL tuner plugin", output_);
    outputs_.declare(flags);
    system_.declare(flags);
    engine_.declare(flags);
    declare_format(flags, format_);
  }

  Exit run() override {
    Scenario scenario = system_.load();
    const Options options = engine_.options(scenario.notes);
    outputs_.check(output_, FileKind::Tuner);
    std::optional<Collective> only;
    if (std::ranges::count(system_.overrides(), "/job/collective", &Override::pointer) > 0)
      only = scenario.job.collective;
    Tuned tuned = tune(scenario, only, options);
    if (!output_.empty()) {
      outputs_.write(output_, FileKind::Tuner, sealed(tuner_file(tuned), FileKind::Tuner));
      tuned.env = tuner_variables(output_, tuned.notes);
    }
    print([&](Format format) { return write_tuned(tuned, format); }, tuned.notes);
    return Exit::Done;
  }

 private:
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> tune_command() { return std::make_unique<TuneCommand>(); }

}  // namespace collsim::detail::cli
