#include "analysis/compare/compare.hpp"

#include <fmt/format.h>

#include "cli/command.hpp"
#include "core/error.hpp"
#include "input/job_logs.hpp"
#include "report/commands/comparison.hpp"
#include "report/commands/html_report.hpp"

namespace collsim::detail::cli {
namespace {

class CompareCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"compare", "Are these measured runs healthy? If not, which hosts and which faults?",
            "collsim compare dgx-h100 all_reduce.log\n"
            "collsim compare cluster.json logs/ --strict --report pairs.html"};
  }

  void declare(Flags& flags) override {
    system_.declare(flags);
    flags.arguments("LOG",
                    "What nccl-tests printed, the JSON of its -J, any job's NCCL_DEBUG=INFO log or Inspector "
                    "records, or a folder of them",
                    logs_);
    flags.option("--tolerance", "SHARE",
                 "How far below the predicted busbw a healthy run may be (default 0.2)",
                 [this](const std::string& text) { request_.tolerance = number_between(text, 0, 0.99); });
    flags.option(
        "--peer-tolerance", "SHARE",
        "How far behind its peers a healthy host may be, beyond the runs' scatter (default 0.07)",
        [this](const std::string& text) { request_.peer_tolerance = number_between(text, 0, 0.99); });
    flags.toggle("--pass-marks", "Hold each run to the pass mark of `collsim accept`, not to --tolerance",
                 [this] { request_.pass_marks = true; });
    flags.toggle("--strict", "Also exit with 1 if the verdict is inconclusive", [this] { strict_ = true; });
    engine_.declare(flags);
    declare_format(flags, format_);
    flags.option("--report", "FILE", "Also write one HTML page that works offline", report_);
    outputs_.declare(flags);
  }

  Exit run() override {
    Scenario system = system_.load();
    const Options options = engine_.options(system.notes);
    const JobLogs logs = read_job_logs(logs_, options.threads);
    outputs_.check(report_, FileKind::Report);
    request_.with_load = !report_.empty();
    const Comparison comparison = compare(system, logs, request_, options);
    Notes notes = comparison.notes;
    if (!report_.empty()) outputs_.write(report_, FileKind::Report, html_report(comparison, notes));
    print([&](Format format) { return write_comparison(comparison, format); }, notes);
    if (!logs.unread.empty()) {
      const std::size_t others = logs.unread.size() - 1;
      throw Error(logs.unread.front().error +
                  (others == 0 ? "" : fmt::format(" (and {} more logs without a run)", others)));
    }
    const bool passes =
        comparison.verdict == Verdict::Healthy || (comparison.verdict == Verdict::Inconclusive && !strict_);
    return passes ? Exit::Done : Exit::Degraded;
  }

 private:
  std::vector<std::string> logs_;
  CompareRequest request_;
  bool strict_ = false;
  std::string report_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace collsim::detail::cli
