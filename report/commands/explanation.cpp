#include "report/commands/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/scenario/load.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kLinksInJson = 16;

ResultJson link_loads_json(const Accounting& accounting) {
  ResultJson links = ResultJson::array();
  for (const LinkLoad& load : busiest_links(accounting, kLinksInJson)) {
    links.push_back({{"kind", name_of(load.link.kind)},
                     {"where", load.link.where},
                     {"node", node_or_null(load.link.node)},
                     {"utilization", rounded(load.utilization)},
                     {"capacity_GBps", rounded(load.link.capacity.gbytes())}});
  }
  return links;
}

Table ruled_out_table(const std::vector<RuledOut>& algorithms) {
  return TableBuilder(algorithms)
      .add({"algorithm"}, Heading::left(), [](const RuledOut& out) { return name_of(out.algorithm); })
      .add({"reason"}, Heading::left(), &RuledOut::reason)
      .finish();
}

ResultJson suggestions_json(const std::vector<Suggestion>& suggestions) {
  ResultJson list = ResultJson::array();
  for (const Suggestion& each : suggestions) {
    list.push_back({{"change", each.change},
                    {"busbw_GBps", rounded(each.row.busbw.gbytes())},
                    {"interval_busbw_GBps", interval_busbw_json(each.row)},
                    {"gain", rounded(each.gain.expected)},
                    {"needed_gain", rounded(each.gain.needed)},
                    {"scenario", ResultJson::parse(scenario_to_json(each.scenario))}});
  }
  return list;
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
  body["links"] = link_loads_json(explanation.load.accounting);
  body["ruled_out"] = rows_json(ruled_out_table(explanation.ruled_out));
  body["alternatives"] = ResultJson::array();
  for (const auto& [choice, busbw] : explanation.alternatives) {
    body["alternatives"].push_back({{"algorithm", name_of(choice.algorithm)},
                                    {"protocol", name_of(choice.protocol)},
                                    {"busbw_GBps", rounded(busbw.gbytes())}});
  }
  body["suggestions"] = suggestions_json(explanation.suggestions);
  body["uncertain"] = suggestions_json(explanation.uncertain);
  body["no_gain"] = explanation.no_gain;
  return json_result("explain", body, explanation.notes);
}

Table explanation_rows(const Explanation& explanation) {
  struct Line {
    Cell item, subject, text, busbw, gain, needed_gain, least_busbw, most_busbw;
  };
  const Row& row = explanation.load.row;
  const Bottleneck& limit = explanation.load.accounting.bottleneck;
  std::vector<Line> lines = {{"bottleneck",
                              name_of(limit.kind),
                              limit.where,
                              row.busbw.gbytes(),
                              {},
                              {},
                              row.busbw_at(row.interval.upper).gbytes(),
                              row.busbw_at(row.interval.lower).gbytes()}};
  for (const std::string& finding : explanation.notes.findings) lines.push_back({"finding", {}, finding});
  for (const auto* list : {&explanation.suggestions, &explanation.uncertain}) {
    for (const auto& [change, scenario, changed, gain] : *list) {
      lines.push_back({gain.holds() ? "suggestion" : "uncertain",
                       {},
                       change,
                       changed.busbw.gbytes(),
                       gain.expected,
                       gain.needed,
                       changed.busbw_at(changed.interval.upper).gbytes(),
                       changed.busbw_at(changed.interval.lower).gbytes()});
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
      .add({"interval_busbw_lower", "GBps"}, &Line::least_busbw)
      .add({"interval_busbw_upper", "GBps"}, &Line::most_busbw)
      .finish();
}

std::string suggestions_text(const std::vector<Suggestion>& suggestions) {
  return aligned_text(
      TableBuilder(suggestions)
          .add(Heading::right("", "{:.4g} GB/s"),
               [](const Suggestion& each) { return each.row.busbw.gbytes(); })
          .add(Heading::left(),
               [](const Suggestion& each) { return "(" + busbw_interval_text(each.row) + ")"; })
          .add(Heading::right(), [](const Suggestion& each) { return gain_text(each.gain); })
          .add(Heading::left(), &Suggestion::change)
          .finish(),
      "  ");
}

std::string explanation_text(const Explanation& explanation) {
  std::string text =
      explanation_headline(explanation) + '\n' + interval_sentence(explanation.load.row) + "\n\n";
  for (const std::string& finding : explanation.notes.findings) text += printable(finding) + '\n';

  text += explanation.suggestions.empty()
              ? fmt::format("\nNo change that was simulated raises it{}.\n",
                            explanation.uncertain.empty() ? "" : " for sure")
              : "\nWhat would raise it, each simulated alone:\n" + suggestions_text(explanation.suggestions);
  if (!explanation.uncertain.empty())
    text += "\nWhat might, though the gain is within the model's error:\n" +
            suggestions_text(explanation.uncertain);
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
  return fmt::format(
      "{} of {} on {} in {}: {:.4g} GB/s busbw ({:.1f} us; {}, {}, {})", name_of(explanation.collective),
      format_size(row.size), count_of(explanation.ranks, explanation.ranks_share_gpus ? "rank" : "GPU"),
      count_of(explanation.nodes, "node"), row.busbw.gbytes(), row.time.us(), name_of(row.choice.algorithm),
      name_of(row.choice.protocol), count_of(row.choice.channels, "channel"));
}

std::string interval_sentence(const Row& row) {
  return fmt::format("Four in five healthy machines should measure {} GB/s.", busbw_interval_text(row));
}

std::string gain_text(const Gain& gain) {
  const std::string text = fmt::format("{:+.0f}%", 100 * gain.expected);
  return gain.holds() ? text : fmt::format("{} (needs {:.0f}%)", text, 100 * gain.needed);
}

std::vector<LinkLoad> busiest_links(const Accounting& accounting, std::size_t most) {
  std::vector<LinkLoad> links;
  for (const LinkLoad& load : accounting.links) {
    const auto same = [&](const LinkLoad& other) {
      return other.link.node == load.link.node && other.link.where == load.link.where;
    };
    if (links.size() < most && std::ranges::none_of(links, same)) links.push_back(load);
  }
  return links;
}

std::string write_explanation(const Explanation& explanation, Format format) {
  return write_report(format, {.text = [&] { return explanation_text(explanation); },
                               .json = [&] { return explanation_json(explanation); },
                               .table = [&] { return explanation_rows(explanation); }});
}

}  // namespace collsim::detail
