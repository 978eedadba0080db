#include "analysis/simulate/simulate.hpp"

#include "analysis/export/trace.hpp"
#include "cli/command.hpp"
#include "report/export/chrome_trace.hpp"
#include "report/simulation.hpp"

namespace collsim::detail::cli {
namespace {

class SimulateCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"simulate", "Predict what nccl-tests will print",
            "collsim simulate dgx-h100 --nodes 4\n"
            "collsim simulate dgx-a100 all_gather_perf -b 1M -e 1G -f 2 -g 8"};
  }

  void declare(Flags& flags) override {
    declare_format(flags, format_);
    flags.option("--trace", "FILE", "Also write the timeline of one --size, for Perfetto", trace_);
    outputs_.declare(flags);
    engine_.declare(flags);
    system_.declare(flags);
    system_.declare_program(flags);
  }

  Exit run() override {
    Scenario scenario = system_.load();
    const Options options = engine_.options(scenario.notes);
    if (!trace_.empty()) {
      outputs_.check(trace_, FileKind::Trace);
      outputs_.write(trace_, FileKind::Trace,
                     chrome_trace(trace(scenario, kMostTraceTransfers, options), scenario.notes));
    }
    const SimulationResult result = simulate(scenario, options);
    print([&](Format format) { return write_simulation(scenario, result, format); }, result.notes);
    return Exit::Done;
  }

 private:
  std::string trace_;
};

}  // namespace

std::unique_ptr<Command> simulate_command() { return std::make_unique<SimulateCommand>(); }

}  // namespace collsim::detail::cli
