#include "report/commands/study.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <span>

#include "analysis/study/designs.hpp"
#include "core/text.hpp"
#include "report/commands/row_json.hpp"
#include "report/commands/step.hpp"
#include "report/commands/study_advice.hpp"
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

ResultJson study_settings_json(const StudyRow& row) {
  ResultJson settings = ResultJson::object();
  for (const StudySetting& setting : row.settings) settings[setting.name] = ResultJson::parse(setting.json);
  return settings;
}

ResultJson study_measure_json(const Study& study, const StudyRow& row, std::size_t at) {
  const StudyRow::Result& result = row.results[at];
  ResultJson json =
      result.step ? step_summary_json(*result.step) : ResultJson{{"collective", name_of(result.collective)}};
  if (result.step) {
    json["workload"] = ResultJson::parse(study.workloads.at(at).with(row.workload_changes).dump());
  } else {
    json.update(row_json(result.row));
  }
  json["bottleneck"] = result.step ? ResultJson() : bottleneck_json(result.bottleneck);
  if (result.seed != 0) json["seed"] = result.seed;
  for (const auto& [nodes, point] : result.points) {
    ResultJson& entry = json["points"].emplace_back(ResultJson{{"nodes", nodes}});
    entry.update(row_json(point));
  }
  return json;
}

ResultJson study_measures_json(const Study& study, const StudyRow& row) {
  ResultJson measures = ResultJson::object();
  for (std::size_t at = 0; at < row.results.size(); ++at)
    measures[study.measures[at].name] = study_measure_json(study, row, at);
  return measures;
}

/// By each measure's name, its figure `key` if it has one.
ResultJson figures_of(const ResultJson& measures, const char* key) {
  ResultJson figures = ResultJson::object();
  for (const auto& [name, measure] : measures.items()) {
    if (measure.contains(key)) figures[name] = measure[key];
  }
  return figures;
}

/// By the name of each measure that is a step, or of each that is not.
auto untuned_by_measure(const Study& study, bool of_steps) {
  return [&study, of_steps](const StudyRow& row) {
    ResultJson figures = ResultJson::object();
    for (std::size_t at = 0; at < row.untuned.size(); ++at) {
      const Row& untuned = row.untuned[at].row;
      if (study.measures[at].is_step == of_steps)
        figures[study.measures[at].name] = rounded(of_steps ? untuned.time.ms() : untuned.busbw.gbytes());
    }
    return figures;
  };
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

std::string study_remark(const Study& study, const StudyRow& row) {
  if (row.results.empty()) return "cannot run: " + row.reason;
  const StudyRow::Result& result = row.results[study.objective];
  const Bottleneck& limit = result.bottleneck;
  const std::string text =
      result.step ? step_split_text(*result.step) : fmt::format("{}: {}", name_of(limit.kind), limit.where);
  return row.reason.empty() ? text : fmt::format("{} [{}]", text, row.reason);
}

/// Each variant's result for one measure, and null for a variant that could not run.
std::vector<const StudyRow::Result*> results_of(StudyRows shown, std::size_t measure) {
  return mapped(shown,
                [&](const StudyRow& row) { return row.results.empty() ? nullptr : &row.results[measure]; });
}

Table measure_columns(const Study& study, StudyRows shown, std::size_t at) {
  using Result = StudyRow::Result;
  const Measure& measure = study.measures[at];
  const auto key = [&](const char* suffix, const char* unit) {
    return ColumnKey::csv(measure.name + suffix, unit);
  };
  const auto results = results_of(shown, at);
  TableBuilder table(results);
  table.add(Heading::right(fmt::format("{} {}", measure.name,
                                       study_unit(measure, results.empty() ? nullptr : results.front()))),
            [](const Result& each) { return study_figure(each).value_text(); });
  if (at == study.objective)
    table.add(Heading::right("80% interval"), [](const Result& each) { return study_figure(each).interval; });
  if (!measure.is_step) {
    return table.add(key("_busbw", "GBps"), [](const Result& each) { return each.row.busbw; })
        .add(key("_time", "us"), [](const Result& each) { return each.row.time; })
        .finish();
  }
  const auto if_model = [&](const Heading& heading) {
    return at == study.objective && study.workloads.at(at).find("model") ? std::optional(heading)
                                                                         : std::nullopt;
  };
  return table.add(key("_step", "ms"), [](const Result& each) { return each.step->timing.step; })
      .add(key("_compute", "ms"), [](const Result& each) { return each.step->timing.compute; })
      .add(key("_bubble", "ms"), [](const Result& each) { return each.step->timing.bubble; })
      .add(key("_exposed", "ms"), [](const Result& each) { return each.step->timing.exposed; })
      .add(key("_interval", "ms"), [](const Result& each) { return study_figure(each).interval; })
      .add(key("_memory", "GiB"), if_model(Heading::right("GiB", "{:.1f}")),
           [](const Result& each) {
             return each.step->model ? in_gib(each.step->model->memory.total()) : Cell();
           })
      .add(key("_layout", ""), if_model(Heading::left("layout")),
           [](const Result& each) {
             return each.step->model ? layout_text(each.step->model->layout) : Cell();
           })
      .finish();
}

Table objective_columns(const Study& study, StudyRows shown) {
  using Result = StudyRow::Result;
  const auto results = results_of(shown, study.objective);
  return TableBuilder(results)
      .add(ColumnKey::csv("bottleneck_kind"),
           [](const Result& each) { return each.step ? "" : name_of(each.bottleneck.kind); })
      .add(ColumnKey::csv("bottleneck_where"), [](const Result& each) { return each.bottleneck.where; })
      .add(ColumnKey::csv("engine"),
           [](const Result& each) { return each.step ? "" : name_of(each.row.engine); })
      .finish();
}

Table variant_columns(const Study& study, StudyRows shown) {
  TableBuilder table(shown);
  table.add({"rank"}, [](const StudyRow& row) { return row.rank > 0 ? Cell(row.rank) : Cell(); })
      .add(Heading::right("rank"),
           [](const StudyRow& row) {
             return row.rank > 0 ? fmt::format("{}{}", row.tied ? "=" : "", row.rank) : "-";
           })
      .add({"tied"}, &StudyRow::tied)
      .add({"status"}, &StudyRow::status)
      .add(ColumnKey::json("settings"), &study_settings_json)
      .add(ColumnKey::json("design"), [&](const StudyRow& row) { return design_in_words(study, row); });
  for (const std::string& name : study.setting_names) {
    table
        .add(ColumnKey::csv(name),
             [&](const StudyRow& row) { return study_setting_cell(study_setting(row, name)); })
        .add(Heading::left(name), [&](const StudyRow& row) {
          const StudySetting* setting = study_setting(row, name);
          return setting != nullptr ? shown_setting(row, *setting) : "";
        });
  }
  if (std::ranges::any_of(shown, [](const StudyRow& row) { return row.placements > 1; }))
    table.add(Heading::right("alike"), &StudyRow::placements);
  if (std::ranges::any_of(shown, [](const StudyRow& row) { return row.cost > 0; }))
    table.add(Heading::right("cost", "{:.12g}"),
              [](const StudyRow& row) { return std::round(100 * row.cost) / 100; });
  return table.add(ColumnKey::csv("cost"), &study_cost_cell)
      .add(ColumnKey::json("cost"), [](const StudyRow& row) { return ResultJson(row.cost); })
      .finish();
}

Table last_csv_columns(const Study& study, StudyRows shown) {
  TableBuilder table(shown);
  for (std::size_t at = 0; at < study.measures.size(); ++at) {
    if (study.measures[at].is_step) continue;
    table.add(ColumnKey::csv(study.measures[at].name + "_interval_busbw", "GBps"), [&](const StudyRow& row) {
      return row.results.empty() ? std::nullopt : std::optional(busbw_range(row.results[at].row));
    });
  }
  table.add(ColumnKey::csv("tuning"), [](const StudyRow& row) { return join(assignments(row.tuning), " "); });
  for (std::size_t at = 0; at < study.measures.size(); ++at) {
    const Measure& measure = study.measures[at];
    table.add(measure.is_step ? ColumnKey::csv(measure.name + "_untuned_step", "ms")
                              : ColumnKey::csv(measure.name + "_untuned_busbw", "GBps"),
              [&](const StudyRow& row) -> Cell {
                if (row.untuned.empty()) return {};
                return measure.is_step ? row.untuned[at].row.time.ms() : row.untuned[at].row.busbw.gbytes();
              });
  }
  return table.finish();
}

/// A study may have many rows, so the columns that are slow to fill are left out where `format` has no use
/// for them.
Table study_rows(const Study& study, StudyRows shown, Format format, const std::vector<int>& folded = {}) {
  const Measure& objective = study.measures[study.objective];
  TableBuilder table(shown);
  table.add(variant_columns(study, shown));
  for (std::size_t at = 0; at < study.measures.size(); ++at) table.add(measure_columns(study, shown, at));
  if (std::ranges::any_of(shown, [](const StudyRow& row) { return !row.tuning.empty(); })) {
    table
        .add(Heading::right("untuned"),
             [&](const StudyRow& row) {
               return row.tuning.empty() ? "" : study_figure(row.untuned[study.objective]).value_text();
             })
        .add(Heading::left("tuning"), [](const StudyRow& row) { return join(assignments(row.tuning), " "); });
  }
  if (std::ranges::any_of(folded, [](int count) { return count > 0; })) {
    table.add(Heading::right("equals"), [&](const StudyRow& row) {
      const int count = folded[&row - shown.data()];
      return count > 0 ? fmt::format("+{}", count) : "";
    });
  }
  table.add(Heading::left((objective.is_step ? "split of " : "bottleneck of ") + objective.name),
            [&](const StudyRow& row) { return study_remark(study, row); });
  if (format == Format::Table) return table.finish();
  if (format == Format::Json) {
    const auto all_measures =
        mapped(shown, [&](const StudyRow& row) { return study_measures_json(study, row); });
    const auto measures = [&](const StudyRow& row) -> const ResultJson& {
      return all_measures[&row - shown.data()];
    };
    table.add({"busbw", "GBps"}, [&](const StudyRow& row) { return figures_of(measures(row), "busbw_GBps"); })
        .add({"step", "ms"}, [&](const StudyRow& row) { return figures_of(measures(row), "step_ms"); })
        .add({"tuning"}, [](const StudyRow& row) { return ResultJson(row.tuning); })
        .add({"untuned_busbw", "GBps"}, untuned_by_measure(study, false))
        .add({"untuned_step", "ms"}, untuned_by_measure(study, true))
        .add({"slowest_mirror"}, &StudyRow::slowest_mirror)
        .add({"bottleneck"},
             [&](const StudyRow& row) {
               return row.results.empty() ? ResultJson() : measures(row).at(objective.name).at("bottleneck");
             })
        .add({"measures"}, measures);
  }
  table.add(objective_columns(study, shown))
      .add({"placements"}, &StudyRow::placements)
      .add({"reason"},
           [](const StudyRow& row) { return row.reason.empty() ? Cell::LeftOut() : Cell(row.reason); })
      .add(ColumnKey::json("confirmed"), &StudyRow::confirmed)
      .add(ColumnKey::json("warnings"), [](const StudyRow& row) { return texts_of(row.notes.warnings); })
      .add(ColumnKey::json("assumptions"),
           [](const StudyRow& row) { return texts_of(row.notes.assumptions); })
      .add({"scenario"},
           [](const StudyRow& row) { return row.scenario ? scenario_cell(*row.scenario) : Cell(); });
  return table.add(last_csv_columns(study, shown)).finish();
}

std::string study_json(const Study& study, const StudyResult& result, StudyRows shown) {
  const StudyAdvice advice = study_advice(study, result);
  ResultJson axes = ResultJson::object();
  for (const AxisChoices& axis : choices_by_axis(study, result))
    axes[axis.axis] = rows_json(choice_table(study, axis));
  const ResultJson body = {{"recommendation", advice.headline},
                           {"reasons", advice.reasons},
                           {"nccl_conf", advice.nccl_conf},
                           {"axes", axes},
                           {"maximize", study.measures[study.objective].name},
                           {"minimize", study.cheapest_first ? ResultJson("cost") : ResultJson()},
                           {"tolerance", rounded(result.tolerance)},
                           {"combinations", count_study_combinations(result)},
                           {"variants", result.rows.size()},
                           {"rows", rows_json(study_rows(study, shown, Format::Json))}};
  return json_result("study", body, result.notes);
}

/// The first of each set of equal designs, then the first variant that fails for each reason.
std::vector<EqualDesigns> folded_rows(const StudyResult& result) {
  std::vector<EqualDesigns> designs = distinct_designs(result, result.rows.size());
  std::map<std::string, std::size_t> by_reason;
  for (const StudyRow& row : result.rows) {
    if (!row.results.empty()) continue;
    const auto [place, is_new] = by_reason.try_emplace(row.reason, designs.size());
    if (is_new) designs.push_back({&row});
    designs[place->second].equals += is_new ? 0 : 1;
  }
  return designs;
}

std::string ranking_text(const Study& study, const StudyResult& result, std::size_t most_rows) {
  std::vector<StudyRow> shown;
  std::vector<int> folded;
  if (verbose_text()) {
    shown = result.rows;
  } else {
    for (const EqualDesigns& design : folded_rows(result)) {
      shown.push_back(*design.row);
      folded.push_back(design.equals);
    }
  }
  shown.resize(std::min(shown.size(), most_rows));
  folded.resize(shown.size());
  const Measure& objective = study.measures[study.objective];
  return aligned_text(study_rows(study, shown, Format::Table, folded)) + '\n' +
         wrapped(fmt::format(
             "{} combinations, {} distinct, ranked by {}the {} of {}. \"=\" marks a tie within {:g}%, "
             "cheaper first.{}",
             count_study_combinations(result), result.rows.size(),
             study.cheapest_first ? "cost, then by " : "", objective.is_step ? "speed" : "busbw",
             objective.name, 100 * result.tolerance,
             std::ranges::count(folded, 0) < std::ssize(folded) ? " --verbose unfolds the equals." : ""));
}

std::string study_text(const Study& study, const StudyResult& result, std::size_t most_rows) {
  std::string text = ranking_text(study, result, most_rows);
  const std::vector<AxisChoices> axes = choices_by_axis(study, result);
  if (!axes.empty()) text += "\nWhat each choice buys, with the others at their best:";
  for (const AxisChoices& axis : axes) text += '\n' + aligned_text(choice_table(study, axis), "  ");
  const StudyAdvice advice = study_advice(study, result);
  text += '\n' + wrapped(advice.headline);
  for (const std::string& reason : advice.reasons) text += wrapped(reason);
  for (const std::string& line : advice.nccl_conf) text += fmt::format("  {}\n", printable(line));
  return text + '\n' + assumption_lines(result.notes);
}

}  // namespace

std::string write_study(const Study& study, const StudyResult& result, Format format, std::size_t most_rows) {
  const StudyRows shown = StudyRows(result.rows).first(std::min(most_rows, result.rows.size()));
  return write_report(format, {.text = [&] { return study_text(study, result, most_rows); },
                               .json = [&] { return study_json(study, result, shown); },
                               .table = [&] { return study_rows(study, shown, format); }});
}

}  // namespace collsim::detail
