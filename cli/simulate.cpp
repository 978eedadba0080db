#include "analysis/simulate/simulate.hpp"

#include "analysis/export/trace.hpp"
#include "analysis/simulate/user_schedule.hpp"
#include "cli/command.hpp"
#include "cli/matrix_flag.hpp"
#include "input/msccl/reader.hpp"
#include "report/commands/matrix.hpp"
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
    flags.option("--schedule", "FILE", "Prove and time your own algorithm, in MSCCL's XML, beside NCCL's",
                 [this](const std::string& source) { schedule_ = source; });
    matrix_.declare(flags);
    outputs_.declare(flags);
    engine_.declare(flags);
    system_.declare(flags);
    system_.declare_program(flags);
  }

  Exit run() override {
    if (matrix_.given()) {
      matrix_.refuse_beside("--trace", !trace_.empty());
      matrix_.refuse_beside("--schedule", schedule_.has_value());
      const MatrixResult result = matrix_.run(system_, engine_, false);
      print([&](Format format) { return write_matrix_simulation(result, format); }, result.notes);
      return Exit::Done;
    }
    Scenario scenario = system_.load();
    const Options options = engine_.options(scenario.notes);
    if (!trace_.empty()) outputs_.check(trace_, FileKind::Trace);
    const SimulationResult result = schedule_ ? run_schedule(scenario, options) : run_nccl(scenario, options);
    print([&](Format format) { return write_simulation(scenario, result, format); }, result.notes);
    return Exit::Done;
  }

 private:
  SimulationResult run_nccl(Scenario& scenario, const Options& options) {
    if (!trace_.empty()) {
      outputs_.write(trace_, FileKind::Trace,
                     chrome_trace(trace(scenario, kMostTraceTransfers, options), scenario.notes));
    }
    return simulate(scenario, options);
  }

  SimulationResult run_schedule(Scenario& scenario, const Options& options) {
    const UserSchedule schedule = load_msccl(*schedule_);
    adopt_collective(schedule, system_.overrides(), scenario);
    ProvenSchedule proven(schedule, scenario, options);
    Notes cuts;
    if (!trace_.empty())
      outputs_.write(trace_, FileKind::Trace, chrome_trace(proven.trace(kMostTraceTransfers), cuts, "block"));
    SimulationResult result = proven.simulate();
    result.notes.merge(cuts);
    return result;
  }

  std::string trace_;
  std::optional<std::string> schedule_;
  MatrixFlag matrix_;
};

}  // namespace

std::unique_ptr<Command> simulate_command() { return std::make_unique<SimulateCommand>(); }

}  // namespace collsim::detail::cli
