#include <array>

#include "cli/command.hpp"
#include "report/export/dot.hpp"
#include "report/export/nccl_xml.hpp"

namespace collsim::detail::cli {
namespace {

class ExportCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"export", "Write the same system as a scenario, an NCCL topology or a picture",
            "collsim export dgx-h100 --nodes 4 --to scenario --output cluster.json\n"
            "collsim export cluster.json --to nccl-xml --output topology.xml\n"
            "collsim export cluster.json --to dot | dot -Tsvg > node.svg"};
  }

  void declare(Flags& flags) override {
    system_.declare(flags);
    flags.option("--to", "FORM", "scenario (default), nccl-xml or dot", [this](const std::string& text) {
      form_ = kForms.at(one_of(text, {"scenario", "nccl-xml", "dot"}));
    });
    flags.option("--output", "FILE", "Write here instead of to standard output", output_);
    outputs_.declare(flags);
  }

  Exit run() override {
    const Scenario scenario = system_.load();
    Notes notes = scenario.notes;
    const std::string text = sealed(form_ == FileKind::Scenario  ? scenario_to_json(scenario)
                                    : form_ == FileKind::NcclXml ? scenario_to_nccl_xml(scenario, notes)
                                                                 : scenario_to_dot(scenario),
                                    form_);
    if (!output_.empty()) outputs_.write(output_, form_, text);
    print_text(output_.empty() ? text : "", notes);
    // The export states them as facts, so this is the last chance to see them.
    for (const Note& assumption : notes.assumptions) print_notice("Assumed: " + assumption.text);
    return Exit::Done;
  }

 private:
  static constexpr std::array kForms = {FileKind::Scenario, FileKind::NcclXml, FileKind::Dot};

  FileKind form_ = FileKind::Scenario;
  std::string output_;
};

}  // namespace

std::unique_ptr<Command> export_command() { return std::make_unique<ExportCommand>(); }

}  // namespace collsim::detail::cli
