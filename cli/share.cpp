#include "report/commands/share.hpp"

#include "cli/command.hpp"
#include "input/sharing.hpp"

namespace collsim::detail::cli {
namespace {

class ShareCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"share", "What do jobs on one cluster cost each other, and where do they meet?",
            "collsim share dgx-h100 jobs.json --fabric ibnetdiscover.txt --report share.html\n"
            "collsim share dgx-h100 jobs.json --hosts 'gpu[01-64]' --set /fabric/oversubscription=2"};
  }

  void declare(Flags& flags) override {
    system_.take_only(
        "ppn nthreads ngpus op datatype blocking cudagraph local_register",
        "each job has its own collective and size in JOBS. Leave this flag out, and make the change "
        "there");
    system_.declare(flags);
    flags.argument("JOBS", "A JSON file with each job's hosts, collective and size, or its plain flows",
                   jobs_);
    flags.option("--report", "FILE", "Also write an HTML page that draws the shared links", report_);
    outputs_.declare(flags);
    engine_.declare(flags);
    declare_format(flags, format_);
  }

  Exit run() override {
    Scenario scenario = system_.load();
    const Options options = engine_.options(scenario.notes);
    outputs_.check(report_, FileKind::Report);
    std::vector<SharingJob> jobs = load_sharing_jobs(jobs_, scenario, scenario.notes);
    ShareResult result = share(scenario, std::move(jobs), options);
    if (!report_.empty()) outputs_.write(report_, FileKind::Report, share_page(result, result.notes));
    print([&](Format format) { return write_share(result, format); }, result.notes);
    return Exit::Done;
  }

 private:
  std::string jobs_;
  std::string report_;
};

}  // namespace

std::unique_ptr<Command> share_command() { return std::make_unique<ShareCommand>(); }

}  // namespace collsim::detail::cli
