#include "report/commands/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kLinksInJson = 16;

/// "+30%", or "+8% (needs 12%)" for one that does not hold.
std::string gain_text(const Gain& gain) {
  const std::string text = fmt::format("{:+.0f}%", 100 * gain.expected);
  return gain.holds() ? text : fmt::format("{} (needs {:.0f}%)", text, 100 * gain.needed);
}

Table alternative_table(const Explanation& explanation) {
  return TableBuilder(explanation.alternatives)
      .add({"algorithm"}, [](const auto& each) { return each.choice.algorithm; })
      .add({"protocol"}, [](const auto& each) { return each.choice.protocol; })
      .add({"busbw", "GBps"}, [](const auto& each) { return each.busbw; })
      .finish();
}

std::string explanation_json(const Explanation& explanation) {
  const Row& row = explanation.load.row;
  const Bottleneck& limit = explanation.load.accounting.bottleneck;
  ResultJson body = {{"collective", name_of(explanation.collective)},
                     {"ranks", explanation.ranks},
                     {"nodes", explanation.nodes}};
  body.update(row_json(row));
  body["bottleneck"] = bottleneck_json(limit);
  body["findings"] = texts_of(explanation.notes.findings);
  body["links"] = rows_json(busiest_link_table(explanation.load.accounting, kLinksInJson));
  body["ruled_out"] = rows_json(ruled_out_table(explanation.ruled_out));
  body["alternatives"] = rows_json(alternative_table(explanation));
  body["suggestions"] = rows_json(suggestion_table(explanation.suggestions));
  body["uncertain"] = rows_json(suggestion_table(explanation.uncertain));
  body["no_gain"] = explanation.no_gain;
  return json_result("explain", body, explanation.notes);
}

/// CSV has one table, so the items of all lists share its columns.
Table explanation_rows(const Explanation& explanation) {
  struct Line {
    Cell item, subject, text, busbw, gain, needed_gain;
    std::optional<CellRange> interval;
  };
  const Row& row = explanation.load.row;
  const Bottleneck& limit = explanation.load.accounting.bottleneck;
  std::vector<Line> lines = {
      {"bottleneck", name_of(limit.kind), limit.where, row.busbw.gbytes(), {}, {}, busbw_range(row)}};
  for (const std::string& finding : explanation.notes.findings) lines.push_back({"finding", {}, finding});
  for (const auto* list : {&explanation.suggestions, &explanation.uncertain}) {
    for (const auto& [change, scenario, changed, gain, purchase] : *list) {
      const char* item = gain.holds() ? "suggestion" : "uncertain";
      lines.push_back(
          {item, {}, change, changed.busbw.gbytes(), gain.expected, gain.needed, busbw_range(changed)});
    }
  }
  for (const std::string& change : explanation.no_gain) lines.push_back({"no_gain", {}, change});
  for (const auto& [choice, busbw] : explanation.alternatives) {
    lines.push_back({"alternative", name_of(choice.algorithm), name_of(choice.protocol), busbw.gbytes(),
                     busbw / row.busbw - 1});
  }
  for (const RuledOut& out : explanation.ruled_out)
    lines.push_back({"ruled_out", name_of(out.algorithm), out.reason});
  return TableBuilder(lines)
      .add({"item"}, &Line::item)
      .add({"subject"}, &Line::subject)
      .add({"text"}, &Line::text)
      .add({"busbw", "GBps"}, &Line::busbw)
      .add({"gain"}, &Line::gain)
      .add({"needed_gain"}, &Line::needed_gain)
      .add({"interval_busbw", "GBps"}, &Line::interval)
      .finish();
}

std::string explanation_text(const Explanation& explanation) {
  std::string text =
      explanation_headline(explanation) + '\n' + interval_sentence(explanation.load.row) + "\n\n";
  for (const std::string& finding : explanation.notes.findings) text += printable(finding) + '\n';

  text += explanation.suggestions.empty() ? fmt::format("\nNo change that was simulated raises it{}.\n",
                                                        explanation.uncertain.empty() ? "" : " for sure")
                                          : "\nWhat would raise it, each simulated alone:\n" +
                                                aligned_text(suggestion_table(explanation.suggestions), "  ");
  if (!explanation.uncertain.empty())
    text += "\nWhat might, though the gain is within the model's error:\n" +
            aligned_text(suggestion_table(explanation.uncertain), "  ");
  if (!explanation.no_gain.empty()) text += "\nWhat would not:\n";
  for (const std::string& change : explanation.no_gain) text += fmt::format("  {}\n", printable(change));

  if (!explanation.ruled_out.empty())
    text +=
        "\nAlgorithms that NCCL ruled out:\n" + aligned_text(ruled_out_table(explanation.ruled_out), "  ");
  if (!explanation.notes.assumptions.empty()) text += '\n' + assumption_lines(explanation.notes);
  return text;
}

}  // namespace

std::string explanation_headline(const Explanation& explanation) {
  const Row& row = explanation.load.row;
  const std::string launch =
      row.tokens ? fmt::format("{} mode, {}", choice_text(row), count_of(row.choice.channels, "SM"))
                 : fmt::format("{}, {}, {}", name_of(row.choice.algorithm), name_of(row.choice.protocol),
                               count_of(row.choice.channels, "channel"));
  return fmt::format("{} of {} on {} in {}: {:.4g} GB/s busbw ({:.1f} us; {})",
                     name_of(explanation.collective), size_text(row),
                     count_of(explanation.ranks, explanation.ranks_share_gpus ? "rank" : "GPU"),
                     count_of(explanation.nodes, "node"), row.busbw.gbytes(), row.time.us(), launch);
}

std::string interval_sentence(const Row& row) {
  return fmt::format("Four in five healthy machines should measure {} GB/s.", busbw_interval_text(row));
}

Table suggestion_table(const std::vector<Suggestion>& suggestions) {
  return TableBuilder(suggestions)
      .add({"change"}, &Suggestion::change)
      .add({"busbw", "GBps"}, Heading::right("", "{:.4g} GB/s").and_page("busbw"),
           [](const Suggestion& each) { return each.row.busbw; })
      .add({"interval_busbw", "GBps"}, Heading::page("80% interval"),
           [](const Suggestion& each) { return busbw_range(each.row); })
      .add(Heading::left(), [](const Suggestion& each) { return "(" + busbw_interval_text(each.row) + ")"; })
      .add({"gain"}, [](const Suggestion& each) { return each.gain.expected; })
      .add({"needed_gain"}, [](const Suggestion& each) { return each.gain.needed; })
      .add(Heading::right().and_page("Gain"), [](const Suggestion& each) { return gain_text(each.gain); })
      .add(Heading::left().and_page("Change, simulated alone"),
           [](const Suggestion& each) { return each.purchase ? each.change + " (a purchase)" : each.change; })
      .add({"purchase"}, &Suggestion::purchase)
      .add({"scenario"}, [](const Suggestion& each) { return scenario_cell(each.scenario); })
      .finish();
}

Table ruled_out_table(const std::vector<RuledOut>& algorithms) {
  return TableBuilder(algorithms)
      .add({"algorithm"}, Heading::left(), &RuledOut::algorithm)
      .add({"reason"}, Heading::left(), &RuledOut::reason)
      .finish();
}

Table busiest_link_table(const Accounting& accounting, std::size_t most) {
  std::vector<LinkLoad> links;
  for (const LinkLoad& load : accounting.links) {
    const auto same = [&](const LinkLoad& other) {
      return other.link.node == load.link.node && other.link.where == load.link.where;
    };
    if (links.size() < most && std::ranges::none_of(links, same)) links.push_back(load);
  }
  return TableBuilder(links)
      .add({"kind"}, [](const LinkLoad& load) { return load.link.kind; })
      .add({"utilization"}, Heading::page("Busy", "{:.0f}%"), &LinkLoad::utilization)
      .add({"capacity", "GBps"}, Heading::page("Capacity", "{:.4g} GB/s"),
           [](const LinkLoad& load) { return load.link.capacity; })
      .add({"node"}, Heading::page("Node"), [](const LinkLoad& load) { return node_or_null(load.link.node); })
      .add({"where"}, Heading::page("Link"), [](const LinkLoad& load) { return load.link.where; })
      .finish();
}

std::string write_explanation(const Explanation& explanation, Format format) {
  return write_report(format, {.text = [&] { return explanation_text(explanation); },
                               .json = [&] { return explanation_json(explanation); },
                               .table = [&] { return explanation_rows(explanation); }});
}

}  // namespace collsim::detail
