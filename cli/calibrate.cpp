#include "calib/calibrate.hpp"

#include "calib/run_probe.hpp"
#include "cli/command.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "report/commands/calibration.hpp"

namespace collsim::detail::cli {
namespace {

class CalibrateCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {
        "calibrate", "What are this hardware's real link parameters?",
        "collsim calibrate --output my.json\n"
        "collsim calibrate dgx-h100 --from nvbandwidth.txt ib_write_bw.txt all_reduce.log --output my.json\n"
        "collsim simulate dgx-h100 --nodes 16 --profile my.json"};
  }

  void declare(Flags& flags) override {
    constexpr int kMostRounds = 100;
    constexpr int kMostFolds = 100;
    flags.option("--from", "FILE",
                 "Probe samples, curves, steps, or what nccl-tests or a link tool printed; files or "
                 "folders (default: run collsim-probe here)",
                 from_);
    flags.option("--output", "PROFILE.json", "Where the profile goes", output_);
    flags.option("--samples", "FILE", "Keep the probe's raw samples", samples_);
    outputs_.declare(flags);
    flags.option("--libnccl", "PATH", "The NCCL that the probe times: libnccl.so.2, its folder, or `none`",
                 libnccl_);
    flags.toggle("--list", "Only list the parameters, with the sites that feel each",
                 [this] { list_ = true; });
    flags.toggle("--from-scratch", "Take the published figures as the prior, not the values in use",
                 [this] { settings_.from_scratch = true; });
    flags.option("--keep", "NAME", "Parameters that keep the value in use", kept_);
    flags.toggle("--hold-out", "Also predict each site from a linearised fit without it",
                 [this] { settings_.hold_out = true; });
    flags.option("--folds", "K", "Also predict each of K groups of sites from a whole fit without it",
                 [this](const std::string& text) { settings_.folds = integer_between(text, 2, kMostFolds); });
    flags.option(
        "--rounds", "N", "The most rounds that a fit may take (default 12)",
        [this](const std::string& text) { settings_.most_rounds = integer_between(text, 1, kMostRounds); });
    engine_.declare(flags);
    declare_format(flags, format_);
    system_.declare(flags, Flags::Need::Optional);
  }

  Exit run() override {
    Notes notes;
    Options options = engine_.options(notes);
    for (const std::string& name : kept_) options.parameters.keep(name);
    if (list_) {
      print([&](Format format) { return write_parameters(options.parameters, notes, format); }, notes);
      return Exit::Done;
    }
    if (output_.empty()) throw Error("--output is required: name the profile to write");
    if (!samples_.empty() && !from_.empty()) throw Error("--samples", "with --from the probe does not run");
    if (!libnccl_.empty() && !from_.empty()) throw Error("--libnccl", "with --from the probe does not run");
    const auto system = system_.load_if_named();
    auto files = read_evidence_files(from_);
    note_input(libnccl_);
    outputs_.check(output_, FileKind::Profile);
    outputs_.check(samples_, FileKind::Samples);
    if (from_.empty()) files.push_back(run_probe(libnccl_));
    if (!samples_.empty()) {
      outputs_.write(samples_, FileKind::Samples, files.front().text);
      note_input(samples_);
      files.front().name = samples_;
    }

    Calibration calibration = calibrate(gather_evidence(files, system, options), settings_, options);
    calibration.notes.merge(notes);
    outputs_.write(output_, FileKind::Profile, sealed(write_profile(calibration), FileKind::Profile));
    print([&](Format format) { return write_calibration(calibration, format); }, calibration.notes);
    return Exit::Done;
  }

 private:
  std::vector<std::string> from_;
  std::vector<std::string> kept_;
  std::string output_;
  std::string samples_;
  std::string libnccl_;
  bool list_ = false;
  CalibrationSettings settings_;
};

}  // namespace

std::unique_ptr<Command> calibrate_command() { return std::make_unique<CalibrateCommand>(); }

}  // namespace collsim::detail::cli
