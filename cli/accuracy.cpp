#include "report/commands/accuracy.hpp"

#include "calib/evidence/evidence.hpp"
#include "cli/command.hpp"
#include "core/error.hpp"

namespace collsim::detail::cli {
namespace {

class AccuracyCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"accuracy", "How far are the predictions from measurements?",
            "collsim accuracy --from measurements --worst 10\n"
            "collsim accuracy dgx-h100 --from logs/ --profile my.json"};
  }

  void declare(Flags& flags) override {
    constexpr int kMostWorst = 10000;
    flags.option("--from", "FILE", "Measurements as for `calibrate`; files or folders", from_);
    flags.option("--worst", "N", "Name so many curves in each size band (default 5)",
                 [this](const std::string& text) { worst_ = integer_between(text, 0, kMostWorst); });
    flags.option("--baseline", "FILE", "Exit with 1 if a figure is worse than in this file", baseline_);
    flags.option("--save-baseline", "FILE", "Write the figures as a baseline", new_baseline_);
    outputs_.declare(flags);
    engine_.declare(flags);
    declare_format(flags, format_);
    system_.declare(flags, Flags::Need::Optional);
  }

  Exit run() override {
    if (from_.empty()) throw Error("--from is required: name the measurements");
    const auto baseline = baseline_.empty() ? std::nullopt : std::optional(read_accuracy_baseline(baseline_));
    Notes notes;
    const Options options = engine_.options(notes);
    const auto files = read_evidence_files(from_);
    outputs_.check(new_baseline_, FileKind::Baseline);
    const Evidence evidence = gather_evidence(files, system_.load_if_named(), options);
    notes.merge(evidence.notes);

    const auto& observations = evidence.observations;
    const Score result = score_with_intervals(
        observations, predict_all(observations, options.parameters, Fidelity::Exact, options.threads));
    if (!new_baseline_.empty())
      outputs_.write(new_baseline_, FileKind::Baseline, write_accuracy_baseline(result.bands));
    print([&](Format format) { return write_accuracy(observations, result, worst_, notes, format); }, notes);
    if (!baseline) return Exit::Done;
    const auto regressions = accuracy_regressions(result.bands, *baseline);
    for (const auto& text : regressions) print_error(text);
    return regressions.empty() ? Exit::Done : Exit::Degraded;
  }

 private:
  std::vector<std::string> from_;
  std::string baseline_;
  std::string new_baseline_;
  int worst_ = 5;
};

}  // namespace

std::unique_ptr<Command> accuracy_command() { return std::make_unique<AccuracyCommand>(); }

}  // namespace collsim::detail::cli
