#include "report/commands/tuned.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/export/slurm.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

Table tuner_rule_rows(const Tuned& tuned) {
  using Rule = TunerRule;
  return TableBuilder(tuned.rules)
      .add({"collective"}, Heading::left("collective"), &Rule::collective)
      .add({"min_bytes"}, &Rule::min_size)
      .add({"max_bytes"}, [](const Rule& rule) { return rule.max_size->count(); })
      .add(Heading::right("from"), [](const Rule& rule) { return format_size(rule.min_size); })
      .add(Heading::right("to"), [](const Rule& rule) { return format_size(*rule.max_size); })
      .add({"algorithm"}, Heading::left("algorithm"), [](const Rule& rule) { return rule.row.algorithm; })
      .add({"protocol"}, Heading::left("protocol"), [](const Rule& rule) { return rule.row.protocol; })
      .add({"channels"}, Heading::right("channels"), [](const Rule& rule) { return rule.row.channels; })
      .add({"gain"}, Heading::right("least gain", "{:+.0f}%"), &Rule::gain)
      .finish();
}

Table tuned_size_rows(const Tuned& tuned) {
  TableBuilder table(tuned.sizes);
  table.add({"collective"}, &TunedSize::collective).add({"bytes"}, [](const TunedSize& size) {
    return size.own.size.count();
  });
  for (const std::string prefix : {"nccl_", ""}) {
    const auto row = [&](const TunedSize& size) -> const Row& {
      return prefix.empty() && size.tuned ? *size.tuned : size.own;
    };
    table.add({prefix + "algorithm"}, [&](const TunedSize& size) { return row(size).choice.algorithm; })
        .add({prefix + "protocol"}, [&](const TunedSize& size) { return row(size).choice.protocol; })
        .add({prefix + "channels"}, [&](const TunedSize& size) { return row(size).choice.channels; })
        .add({prefix + "time", "us"}, [&](const TunedSize& size) { return row(size).time; });
  }
  return table.add({"gain"}, &TunedSize::gain).finish();
}

std::string how_to_load(const Tuned& tuned) {
  if (tuned.env.empty()) return "--output FILE writes them for collsim's NCCL plugin.\n";
  std::string text = "To use them, give every rank these variables, with paths that its host can read:\n";
  for (const auto& [name, value] : tuned.env) text += fmt::format("  {}={}\n", name, shell_word(value));
  return text;
}

std::string tuned_text(const Tuned& tuned) {
  const std::string job = fmt::format("{} ranks on {}", tuned.ranks, count_of(tuned.nodes, "node"));
  if (tuned.rules.empty())
    return fmt::format(
        "For {}, nothing beats NCCL's own choice by more than the model's error. Load no tuner.\n{}", job,
        assumption_lines(tuned.notes));
  return fmt::format(
      "For {}, these beat NCCL's own choice by more than the model's error:\n\n{}\n"
      "Measure before you rely on them. --format csv gives both times for every size.\n{}{}",
      job, aligned_text(tuner_rule_rows(tuned), "  "), how_to_load(tuned), assumption_lines(tuned.notes));
}

std::string tuned_json(const Tuned& tuned) {
  return json_result("tune",
                     {{"nodes", tuned.nodes},
                      {"ranks", tuned.ranks},
                      {"rules", rows_json(tuner_rule_rows(tuned))},
                      {"env", tuned.env},
                      {"sizes", rows_json(tuned_size_rows(tuned))}},
                     tuned.notes);
}

}  // namespace

std::string write_tuned(const Tuned& tuned, Format format) {
  return write_report(format, {.text = [&] { return tuned_text(tuned); },
                               .json = [&] { return tuned_json(tuned); },
                               .table = [&] { return tuned_size_rows(tuned); }});
}

}  // namespace collsim::detail
