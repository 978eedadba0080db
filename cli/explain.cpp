#include "analysis/explain/explain.hpp"

#include "cli/command.hpp"
#include "cli/matrix_flag.hpp"
#include "report/commands/explanation.hpp"
#include "report/commands/html_report.hpp"
#include "report/commands/matrix.hpp"

namespace collsim::detail::cli {
namespace {

class ExplainCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"explain", "Why that number, and what would raise it?",
            "collsim explain dgx-h100 --nodes 4\n"
            "collsim explain scenarios/nics_nested.json --size 256M --report why.html"};
  }

  void declare(Flags& flags) override {
    system_.declare(flags);
    system_.declare_program(flags);
    engine_.declare(flags);
    declare_format(flags, format_);
    flags.option("--report", "FILE", "Also write one HTML page that works offline", report_);
    matrix_.declare(flags);
    outputs_.declare(flags);
  }

  Exit run() override {
    if (matrix_.given()) {
      matrix_.refuse_beside("--report", !report_.empty());
      const MatrixResult result = matrix_.run(system_, engine_, true);
      print([&](Format format) { return write_matrix_explanation(result, format); }, result.notes);
      return Exit::Done;
    }
    Scenario scenario = system_.load();
    const Options options = engine_.options(scenario.notes);
    outputs_.check(report_, FileKind::Report);
    const Explanation explanation = explain(scenario, {.with_curve = !report_.empty()}, options);
    Notes notes = explanation.notes;
    if (!report_.empty()) outputs_.write(report_, FileKind::Report, html_report(explanation, notes));
    print([&](Format format) { return write_explanation(explanation, format); }, notes);
    return Exit::Done;
  }

 private:
  std::string report_;
  MatrixFlag matrix_;
};

}  // namespace

std::unique_ptr<Command> explain_command() { return std::make_unique<ExplainCommand>(); }

}  // namespace collsim::detail::cli
