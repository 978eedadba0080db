#include "report/commands/fabric.hpp"

#include <filesystem>

#include "cli/command.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "report/export/fabric_dot.hpp"
#include "report/formats/html/graphviz.hpp"

namespace collsim::detail::cli {
namespace {

class FabricCommand : public Command {
 public:
  [[nodiscard]] About about() const override {
    return {"fabric", "Count a fabric's parts, find its flawed hosts and thin leaves, and draw it",
            "collsim fabric ibnetdiscover.txt --drawing fabric.svg\n"
            "collsim fabric dgx-h100 --nodes 128 --set /fabric/oversubscription=2"};
  }

  void declare(Flags& flags) override {
    flags.argument(
        "FILE|SYSTEM",
        "Saved `ibnetdiscover` or `iblinkinfo`, Slurm's topology.conf or topology.yaml, or a system",
        source_);
    system_.declare_overrides(flags);
    declare_format(flags, format_);
    flags.option("--drawing", "FILE", "Draw it: as SVG, which needs Graphviz, or as DOT if FILE ends in .dot",
                 drawing_);
    outputs_.declare(flags);
  }

  Exit run() override {
    const std::string extension = to_lower(std::filesystem::path(drawing_).extension().string());
    if (!extension.empty() && extension != ".svg" && extension != ".dot")
      throw Error("--drawing", "a drawing is a .svg or a .dot file, not " + quote(extension));
    const FabricSummary summary = summarize();
    if (extension == ".dot") {
      outputs_.write(drawing_, FileKind::Dot, fabric_to_dot(summary));
    } else if (!drawing_.empty()) {
      outputs_.write(drawing_, FileKind::Svg, html::graphviz_svg(fabric_to_dot(summary)));
    }
    print([&](Format format) { return write_fabric(summary, format); }, summary.notes);
    return Exit::Done;
  }

 private:
  [[nodiscard]] FabricSummary summarize() const {
    auto of_file = summarize_fabric_file(source_);
    if (!of_file) return summarize_fabric(load_scenario(source_, system_.overrides()));
    if (!system_.overrides().empty()) {
      throw Error(
          system_.overrides().front().origin,
          "it changes a SYSTEM, and this file is only a fabric; name a SYSTEM, and the file with --fabric");
    }
    return std::move(*of_file);
  }

  std::string source_;
  std::string drawing_;
};

}  // namespace

std::unique_ptr<Command> fabric_command() { return std::make_unique<FabricCommand>(); }

}  // namespace collsim::detail::cli
