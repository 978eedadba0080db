#include "report/commands/plan.hpp"

#include "cli/command.hpp"

namespace collsim::detail::cli {
namespace {

class PlanCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"plan", "Show the rings, trees and channels that NCCL builds, and what it picks at each size",
            "collsim plan dgx-h100 --nodes 4\n"
            "collsim plan system.xml --nodes 2 --env NCCL_CROSS_NIC=0 --format json"};
  }

  void declare(Flags& flags) override {
    system_.declare(flags);
    system_.declare_program(flags);
    engine_.declare_profile(flags);
    declare_format(flags, format_);
  }

  Exit run() override {
    Scenario scenario = system_.load();
    const Options options = engine_.options(scenario.notes);
    const PlanSummary summary = summarize_plan(scenario, options);
    print([&](Format format) { return write_plan(summary, format); }, summary.notes);
    return Exit::Done;
  }
};

}  // namespace

std::unique_ptr<Command> plan_command() { return std::make_unique<PlanCommand>(); }

}  // namespace collsim::detail::cli
