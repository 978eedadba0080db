#include "report/commands/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "analysis/study/designs.hpp"
#include "core/text.hpp"
#include "input/scenario/load.hpp"
#include "report/commands/row_json.hpp"
#include "report/commands/step.hpp"
#include "report/commands/study_figure.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

using StudyRows = std::span<const StudyRow>;

int count_study_combinations(const StudyResult& result) {
  int count = 0;
  for (const StudyRow& row : result.rows) count += row.placements;
  return count;
}

/// Null if the variant failed before it came to that axis.
const StudySetting* study_setting(const StudyRow& row, const std::string& name) {
  const auto setting = std::ranges::find(row.settings, name, &StudySetting::name);
  return setting == row.settings.end() ? nullptr : &*setting;
}

ResultJson study_scenario_json(const StudyRow& row) {
  return row.scenario ? ResultJson::parse(scenario_to_json(*row.scenario)) : ResultJson();
}

ResultJson study_measure_json(const StudyRow::Result& result) {
  ResultJson json = {{"collective", name_of(result.collective)}};
  json.update(row_json(result.row));
  json["bottleneck"] = bottleneck_json(result.bottleneck);
  return json;
}

ResultJson study_row_json(const Study& study, const StudyRow& row) {
  ResultJson settings = ResultJson::object();
  for (const StudySetting& setting : row.settings) settings[setting.name] = ResultJson::parse(setting.json);
  ResultJson busbw = ResultJson::object();
  ResultJson steps = ResultJson::object();
  ResultJson measures = ResultJson::object();
  for (std::size_t i = 0; i < row.results.size(); ++i) {
    if (const auto& step = row.results[i].step) {
      ResultJson& summary = measures[study.measures[i].name] = step_summary_json(*step);
      summary["workload"] = ResultJson::parse(study.workloads.at(i).with(row.workload_changes).dump());
      summary["bottleneck"] = nullptr;
      steps[study.measures[i].name] = summary["step_ms"];
      continue;
    }
    busbw[study.measures[i].name] = rounded(row.results[i].row.busbw.gbytes());
    measures[study.measures[i].name] = study_measure_json(row.results[i]);
  }
  ResultJson json = {{"rank", row.rank > 0 ? ResultJson(row.rank) : ResultJson()},
                     {"tied", row.tied},
                     {"status", name_of(row.status)}};
  if (!row.reason.empty()) json["reason"] = row.reason;
  json.update(
      {{"settings", settings},
       {"design", design_in_words(study, row)},
       {"cost", row.cost},
       {"busbw_GBps", busbw},
       {"step_ms", steps},
       {"bottleneck",
        row.results.empty() ? ResultJson() : measures[study.measures[study.objective].name]["bottleneck"]},
       {"measures", measures},
       {"placements", row.placements},
       {"confirmed", row.confirmed},
       {"warnings", texts_of(row.notes.warnings)},
       {"assumptions", texts_of(row.notes.assumptions)},
       {"scenario", study_scenario_json(row)}});
  return json;
}

std::string study_json(const Study& study, const StudyResult& result, StudyRows shown) {
  ResultJson body = {{"maximize", study.measures[study.objective].name},
                     {"minimize", study.cheapest_first ? ResultJson("cost") : ResultJson()},
                     {"tolerance", rounded(result.tolerance)},
                     {"combinations", count_study_combinations(result)},
                     {"variants", result.rows.size()},
                     {"rows", ResultJson::array()}};
  for (const StudyRow& row : shown) body["rows"].push_back(study_row_json(study, row));
  return json_result("study", body, result.notes);
}

/// Only a number that the study gave as a number stays one.
Cell study_setting_cell(const StudySetting* setting) {
  if (setting == nullptr) return {};
  if (const auto integer = parse_integer(setting->json)) return *integer;
  if (const auto number = parse_number(setting->json)) return *number;
  return setting->text;
}

Cell study_cost_cell(const StudyRow& row) {
  const auto whole = static_cast<std::int64_t>(row.cost);
  return static_cast<double>(whole) == row.cost ? Cell(whole) : Cell(row.cost);
}

Cell study_memory_cell(const StudyRow::Result& result) {
  const auto& model = result.step->model;
  return model ? Cell(model->memory.total().as_double() / kGiB.as_double()) : Cell();
}

Cell study_layout_cell(const StudyRow::Result& result) {
  const auto& model = result.step->model;
  return model ? Cell(layout_text(model->layout)) : Cell();
}

/// Reads one measure's result, and gives `otherwise` for a variant that could not run.
auto of_measure(std::size_t measure, auto cell_of, const char* otherwise = nullptr) {
  return [=](const StudyRow& row) -> Cell {
    if (!row.results.empty()) return cell_of(row.results[measure]);
    return otherwise != nullptr ? Cell(otherwise) : Cell();
  };
}

void add_step_columns(TableBuilder<StudyRows>& table, const std::string& name, std::size_t at) {
  using Result = StudyRow::Result;
  const auto part = [&](const char* suffix, Duration StepTiming::*member) {
    table.add({name + suffix, "ms"},
              of_measure(at, [=](const Result& each) { return (each.step->timing.*member).ms(); }));
  };
  part("_step", &StepTiming::step);
  part("_compute", &StepTiming::compute);
  part("_bubble", &StepTiming::bubble);
  part("_exposed", &StepTiming::exposed);
  table
      .add({name + "_interval_lower", "ms"},
           of_measure(at, [](const Result& each) { return each.row.interval.lower.ms(); }))
      .add({name + "_interval_upper", "ms"},
           of_measure(at, [](const Result& each) { return each.row.interval.upper.ms(); }))
      .add({name + "_memory", "GiB"}, of_measure(at, &study_memory_cell))
      .add({name + "_layout"}, of_measure(at, &study_layout_cell));
}

Table study_rows(const Study& study, StudyRows shown) {
  using Result = StudyRow::Result;
  TableBuilder table(shown);
  table.add({"rank"}, [](const StudyRow& row) { return row.rank > 0 ? Cell(row.rank) : Cell(); })
      .add({"tied"}, &StudyRow::tied)
      .add({"status"}, [](const StudyRow& row) { return name_of(row.status); });
  for (const std::string& name : study.setting_names)
    table.add({name}, [&](const StudyRow& row) { return study_setting_cell(study_setting(row, name)); });
  table.add({"cost"}, &study_cost_cell);
  for (std::size_t at = 0; at < study.measures.size(); ++at) {
    const std::string& name = study.measures[at].name;
    if (study.measures[at].is_step) {
      add_step_columns(table, name, at);
      continue;
    }
    table
        .add({name + "_busbw", "GBps"},
             of_measure(at, [](const Result& each) { return each.row.busbw.gbytes(); }))
        .add({name + "_time", "us"}, of_measure(at, [](const Result& each) { return each.row.time.us(); }));
  }
  const std::size_t objective = study.objective;
  table
      .add({"bottleneck_kind"},
           of_measure(objective,
                      [](const Result& each) { return each.step ? "" : name_of(each.bottleneck.kind); }))
      .add({"bottleneck_where"},
           of_measure(objective, [](const Result& each) { return each.bottleneck.where; }))
      .add(
          {"engine"},
          of_measure(objective, [](const Result& each) { return each.step ? "" : name_of(each.row.engine); }))
      .add({"placements"}, &StudyRow::placements)
      .add({"reason"}, &StudyRow::reason)
      .add({"scenario"},
           [](const StudyRow& row) { return row.scenario ? study_scenario_json(row).dump() : ""; });
  for (std::size_t at = 0; at < study.measures.size(); ++at) {
    if (study.measures[at].is_step) continue;
    const std::string name = study.measures[at].name + "_interval_busbw";
    table
        .add({name + "_lower", "GBps"},
             of_measure(
                 at, [](const Result& each) { return each.row.busbw_at(each.row.interval.upper).gbytes(); }))
        .add({name + "_upper", "GBps"}, of_measure(at, [](const Result& each) {
               return each.row.busbw_at(each.row.interval.lower).gbytes();
             }));
  }
  return table.finish();
}

std::string study_remark(const Study& study, const StudyRow& row) {
  if (row.results.empty()) return "cannot run: " + row.reason;
  const StudyRow::Result& result = row.results[study.objective];
  const Bottleneck& limit = result.bottleneck;
  const std::string text =
      result.step ? step_split_text(*result.step) : fmt::format("{}: {}", name_of(limit.kind), limit.where);
  return row.reason.empty() ? text : fmt::format("{} [{}]", text, row.reason);
}

void add_step_headings(TableBuilder<StudyRows>& table, const Study& study, std::size_t at) {
  if (!study.workloads.at(at).find("model")) return;
  table.add(Heading::right("GiB", "{:.1f}"), of_measure(at, &study_memory_cell, "-"))
      .add(Heading::left("layout"), of_measure(at, &study_layout_cell, "-"));
}

Table study_ranking(const Study& study, StudyRows shown) {
  TableBuilder table(shown);
  table.add(Heading::right("rank"), [](const StudyRow& row) {
    return row.rank > 0 ? fmt::format("{}{}", row.tied ? "=" : "", row.rank) : "-";
  });
  for (const std::string& name : study.setting_names) {
    table.add(Heading::left(name), [&](const StudyRow& row) {
      const StudySetting* setting = study_setting(row, name);
      return setting != nullptr ? shown_setting(row, *setting) : "";
    });
  }
  if (std::ranges::any_of(shown, [](const StudyRow& row) { return row.placements > 1; }))
    table.add(Heading::right("alike"), &StudyRow::placements);
  if (std::ranges::any_of(shown, [](const StudyRow& row) { return row.cost > 0; }))
    table.add(Heading::right("cost", "{:.12g}"),
              [](const StudyRow& row) { return std::round(100 * row.cost) / 100; });
  for (std::size_t at = 0; at < study.measures.size(); ++at) {
    using Result = StudyRow::Result;
    table.add(Heading::right(fmt::format("{} {}", study.measures[at].name, study_unit(study.measures[at]))),
              of_measure(
                  at, [](const Result& each) { return study_figure(each).value_text(); }, "-"));
    if (at != study.objective) continue;
    table.add(Heading::right("80% interval"),
              of_measure(
                  at, [](const Result& each) { return study_figure(each).interval_text(); }, "-"));
    if (study.measures[at].is_step) add_step_headings(table, study, at);
  }
  const Measure& objective = study.measures[study.objective];
  table.add(Heading::left((objective.is_step ? "split of " : "bottleneck of ") + objective.name),
            [&](const StudyRow& row) { return study_remark(study, row); });
  return table.finish();
}

std::string study_text(const Study& study, const StudyResult& result, StudyRows shown) {
  std::string text = aligned_text(study_ranking(study, shown)) + '\n';
  text += fmt::format("{} combinations, {} distinct", count_study_combinations(result), result.rows.size());
  if (shown.size() < result.rows.size()) text += fmt::format(", {} shown", shown.size());
  if (const auto confirmed = std::ranges::count_if(result.rows, &StudyRow::confirmed); confirmed > 0) {
    text += fmt::format("; screened with the fast engine, and the leading {} confirmed", confirmed);
  }
  const std::string tie = fmt::format(
      fmt::runtime(study.tolerance
                       ? "{:.1f}%"
                       : "the model's error ({:.1f}% for variants like the fastest, more for others)"),
      100 * result.tolerance);
  text += fmt::format(".\nRanked by {}the {} of {}. \"=\" marks a tie: within {}, cheaper first.\n",
                      study.cheapest_first ? "cost, then by " : "",
                      study.measures[study.objective].is_step ? "speed" : "busbw",
                      printable(study.measures[study.objective].name), tie);
  return text + assumption_lines(result.notes);
}

}  // namespace

std::string write_study(const Study& study, const StudyResult& result, Format format, std::size_t most_rows) {
  const StudyRows shown = StudyRows(result.rows).first(std::min(most_rows, result.rows.size()));
  return write_report(format, {.text = [&] { return study_text(study, result, shown); },
                               .json = [&] { return study_json(study, result, shown); },
                               .table = [&] { return study_rows(study, shown); }});
}

}  // namespace collsim::detail
