#include "analysis/accept/accept.hpp"

#include "cli/command.hpp"
#include "report/commands/acceptance.hpp"
#include "report/export/slurm.hpp"

namespace collsim::detail::cli {
namespace {

class AcceptCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"accept", "Which tests prove this cluster, and what must they reach?",
            "collsim accept dgx-h100 --nodes 64\n"
            "collsim accept cluster.json --to slurm > accept.sh"};
  }

  void declare(Flags& flags) override {
    system_.take_only("ppn nthreads ngpus",
                      "accept chooses each test's collective, size and settings itself. Leave this flag out, "
                      "or give it to `collsim simulate` to predict a run of your own");
    system_.declare(flags);
    flags.option("--to", "FORM", "plan (default), or slurm: a batch script that runs and judges the tests",
                 [this](const std::string& text) {
                   script_ = one_of(text, {"plan", "slurm"}) == 1;
                 });
    engine_.declare(flags);
    declare_format(flags, format_);
  }

  Exit run() override {
    Scenario system = system_.load();
    const Options options = engine_.options(system.notes);
    const AcceptancePlan plan = plan_acceptance(system, options);
    if (script_) {
      print_text(slurm_script(plan, engine_.profiles()), plan.notes);
    } else {
      print([&](Format format) { return write_acceptance(plan, format); }, plan.notes);
    }
    return Exit::Done;
  }

 private:
  bool script_ = false;
};

}  // namespace

std::unique_ptr<Command> accept_command() { return std::make_unique<AcceptCommand>(); }

}  // namespace collsim::detail::cli
