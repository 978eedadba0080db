#include "report/commands/html_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/mapped.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/commands/comparison.hpp"
#include "report/commands/explanation.hpp"
#include "report/commands/load_figure.hpp"
#include "report/commands/pair_map.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/html/curve.hpp"
#include "report/formats/html/markup.hpp"

namespace collsim::detail {
namespace {

html::CurvePoint predicted_point(const Row& row) {
  return {
      .size = row.size,
      .busbw = row.busbw,
      .note = fmt::format("predicted with {}; 80% interval {}", choice_text(row), busbw_interval_text(row)),
      .least = row.busbw_at(row.interval.upper),
      .most = row.busbw_at(row.interval.lower)};
}

std::string load_sections(const NodeLoad& load, const std::string& caption, Notes& notes) {
  constexpr std::size_t kLinksListed = 8;
  const Table links = busiest_link_table(load.accounting, kLinksListed);
  return html::section("Topology and link load",
                       html::load_figure(load, caption, notes) + html::table(links));
}

std::string suggestion_sections(const Explanation& explanation) {
  return html::section("What would raise it", explanation.suggestions.empty()
                                                  ? html::element("p", "No change that was simulated.")
                                                  : html::table(suggestion_table(explanation.suggestions))) +
         html::section("What might, within the model's error",
                       html::table(suggestion_table(explanation.uncertain))) +
         html::section("What would not", html::list(explanation.no_gain));
}

std::string algorithm_section(const Explanation& explanation) {
  using Line = std::pair<Cell, Cell>;
  std::vector<Line> lines;
  lines.reserve(explanation.alternatives.size() + explanation.ruled_out.size());
  for (const auto& [choice, busbw] : explanation.alternatives)
    lines.emplace_back(choice_text(choice), fmt::format("{:.4g} GB/s if forced", busbw.gbytes()));
  for (const RuledOut& out : explanation.ruled_out)
    lines.emplace_back(name_of(out.algorithm), "ruled out: " + out.reason);
  TableBuilder table(lines);
  table.add(Heading::page("Algorithm"), &Line::first).add(Heading::page("Outcome"), &Line::second);
  return html::section("Other algorithms", html::table(table.finish()));
}

/// A chart for each test, with the points of its slowest runs and of a spread of the others.
std::string comparison_curves(const Comparison& comparison) {
  constexpr std::size_t kMostCharts = 12;
  constexpr std::size_t kMostRunsDrawn = 24;
  std::string figures;
  for (std::size_t chart = 0; chart < std::min(comparison.peer_sets.size(), kMostCharts); ++chart) {
    std::vector<std::size_t> members = comparison.peer_sets[chart].runs;
    std::ranges::stable_sort(members, {}, [&](std::size_t index) { return comparison.runs[index].ratio; });
    const std::size_t drawn = std::min(members.size(), kMostRunsDrawn);
    std::map<Bytes, html::CurvePoint> predicted;
    std::vector<html::CurvePoint> points;
    for (std::size_t at = 0; at < drawn; ++at) {
      const ComparedRun& run =
          comparison.runs[members[at * (members.size() - 1) / std::max<std::size_t>(drawn - 1, 1)]];
      for (const ComparedRow& row : run.rows) {
        predicted.try_emplace(row.size, predicted_point(row.predicted));
        points.push_back(
            {row.size, row.measured_busbw, "measured in " + run.file, run.verdict == Verdict::Degraded});
      }
    }
    const auto line = mapped(predicted, [](const auto& entry) { return entry.second; });
    figures += html::curve_figure(
        line, points,
        fmt::format("{}: {} of {} runs. The line is the prediction and the band its 80% interval; dots are "
                    "measured, red in degraded runs.",
                    test_title(comparison.runs[members[0]]), drawn, members.size()));
  }
  return figures;
}

std::string pull_section(const Comparison& comparison) {
  const std::string hosts = html::table(hosts_to_pull_table(comparison));
  return html::section("Hosts to pull", hosts.empty() ? html::element("p", "None.") : hosts);
}

/// The runs that died come first, and then the slowest.
std::string run_section(const Comparison& comparison) {
  constexpr std::size_t kMostRunsListed = 40;
  std::vector<const ComparedRun*> runs = pointers_to(comparison.runs);
  std::ranges::stable_sort(runs, {}, [](const ComparedRun* run) {
    return std::tuple(run->verdict == Verdict::Healthy, run->ratio);
  });
  runs.resize(std::min(runs.size(), kMostRunsListed));
  const bool all = runs.size() == comparison.runs.size();
  return html::section(
      all ? "Runs" : fmt::format("The worst {} of {} runs", runs.size(), comparison.runs.size()),
      html::table(compared_run_table(runs)));
}

}  // namespace

std::string html_report(const Explanation& explanation, Notes& notes) {
  const Row& row = explanation.load.row;
  const std::vector<html::CurvePoint> line = mapped(explanation.curve, predicted_point);
  const std::string headline = explanation_headline(explanation);
  std::string body =
      html::element("h1", headline) +
      html::element("p", "Simulated by collsim, not measured. " + interval_sentence(row), "aside");
  body += html::section("Findings", html::list(texts_of(explanation.notes.findings))) +
          suggestion_sections(explanation);
  body += load_sections(explanation.load,
                        fmt::format("Node {} at {}.", explanation.load.node, size_text(row)), notes);
  body += html::section(
      "Bus bandwidth",
      html::curve_figure(line, {predicted_point(row)},
                         "The prediction and its 80% interval; the dot is the size explained here."));
  return html::page(headline, body + algorithm_section(explanation) + html::note_sections(explanation.notes));
}

std::string html_report(const Comparison& comparison, Notes& notes) {
  std::string headline = fmt::format("Verdict: {}", name_of(comparison.verdict));
  if (!comparison.suspect_hosts.empty()) headline += "; suspect hosts: " + in_words(comparison.suspect_hosts);
  if (!comparison.suspect_switches.empty())
    headline += "; suspect switches: " + in_words(comparison.suspect_switches);
  std::string body = html::element("h1", headline, name_of(comparison.verdict));
  body += html::element(
      "p",
      fmt::format("{} Runs are judged against each other and against collsim's prediction ({}).",
                  comparison.notes.findings.front().text, standard_text(comparison)),
      "aside");
  body += pull_section(comparison) + html::section("Pairs of hosts", html::pair_maps(comparison));
  body += html::section("Findings", html::list(texts_of(std::span(comparison.notes.findings).subspan(1))));
  body += html::section("Causes", html::table(cause_table(comparison.causes)));
  body += html::section("What these runs could not have shown", html::list(comparison.undetected));
  body += html::section("Bus bandwidth", comparison_curves(comparison));
  if (comparison.load) {
    body += load_sections(
        *comparison.load,
        fmt::format("A healthy node as predicted for {}, at {}.",
                    run_title(comparison.runs[comparison.worst_run]), format_size(comparison.load->row.size)),
        notes);
  }
  return html::page(headline, body + run_section(comparison) + html::note_sections(comparison.notes));
}

}  // namespace collsim::detail
