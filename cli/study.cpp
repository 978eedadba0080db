#include "report/commands/study.hpp"

#include "cli/command.hpp"
#include "report/commands/study_page.hpp"

namespace collsim::detail::cli {
namespace {

class StudyCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"study", "Which NIC placement, NIC count, fabric, setting or training layout is best?",
            "collsim study scenarios/studies/1_inner_switch.json --report purchase.html\n"
            "collsim study scenarios/studies/2_h100_nic_count.json --nodes 32 --top 5 --format json"};
  }

  void declare(Flags& flags) override {
    flags.argument("STUDY", "A JSON file: a base system, what to vary and what to measure", path_);
    flags.option("--top", "N", "Show only the first N rows",
                 [this](const std::string& text) { top_ = integer_between(text, 1, kMaxStudyVariants); });
    flags.option("--report", "FILE", "Also write one HTML page that works offline", report_);
    outputs_.declare(flags);
    system_.declare_overrides(flags);
    engine_.declare(flags);
    declare_format(flags, format_);
  }

  Exit run() override {
    Study study = load_study(path_);
    study.overrides = system_.overrides();
    Notes profile_notes;
    const Options options = engine_.options(profile_notes);
    outputs_.check(report_, FileKind::Report);
    StudyResult result = run_study(study, options);
    result.notes.merge(profile_notes);
    if (!report_.empty()) outputs_.write(report_, FileKind::Report, study_page(study, result, result.notes));
    print([&](Format format) { return write_study(study, result, format, top_); }, result.notes);
    return Exit::Done;
  }

 private:
  std::string path_;
  std::string report_;
  std::size_t top_ = kMaxStudyVariants;
};

}  // namespace

std::unique_ptr<Command> study_command() { return std::make_unique<StudyCommand>(); }

}  // namespace collsim::detail::cli
