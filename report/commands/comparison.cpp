#include "report/commands/comparison.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/mapped.hpp"
#include "core/text.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"

namespace collsim::detail {
namespace {

ResultJson observed_json(const Observed& seen) {
  return {{"nccl", cell_json(seen.nccl)},
          {"ranks", cell_json(seen.ranks)},
          {"network", cell_json(seen.network)},
          {"gdr", cell_json(seen.gdr())},
          {"coll_channels", cell_json(seen.coll_channels)}};
}

std::string comparison_json(const Comparison& comparison) {
  const Table runs =
      TableBuilder(comparison.runs)
          .add(compared_run_table(pointers_to(comparison.runs)))
          .add({"rows"},
               [](const ComparedRun& run) { return rows_json(compared_row_table(pointers_to(run.rows))); })
          .finish();
  const ResultJson body = {{"verdict", name_of(comparison.verdict)},
                           {"tolerance", comparison.tolerance},
                           {"findings", texts_of(comparison.notes.findings)},
                           {"suspect_hosts", comparison.suspect_hosts},
                           {"causes", rows_json(cause_table(comparison.causes))},
                           {"runs", rows_json(runs)},
                           {"observed", observed_json(comparison.observed.job)},
                           {"host_groups", comparison.host_groups},
                           {"suspect_switches", comparison.suspect_switches},
                           {"slow_pairs", comparison.slow_pairs},
                           {"failed_hosts", comparison.failed_hosts},
                           {"hosts_to_pull", rows_json(hosts_to_pull_table(comparison))},
                           {"undetected", comparison.undetected}};
  return json_result("compare", body, comparison.notes);
}

/// A line for each row of each run. A run that could not be simulated has one line, without a row.
Table comparison_rows(const Comparison& comparison) {
  std::vector<const ComparedRun*> runs;
  std::vector<const ComparedRow*> rows;
  for (const ComparedRun& run : comparison.runs) {
    for (const ComparedRow* row : run.scenario ? pointers_to(run.rows) : std::vector<const ComparedRow*>(1)) {
      runs.push_back(&run);
      rows.push_back(row);
    }
  }
  return TableBuilder(runs).add(compared_run_table(runs)).add(compared_row_table(rows)).finish();
}

}  // namespace

Table compared_row_table(const std::vector<const ComparedRow*>& rows) {
  using Line = ComparedRow;
  return TableBuilder(rows)
      .add({"bytes"}, Heading::right("size"), &Line::size)
      // JSON gives back every digit that was measured.
      .add(ColumnKey::json("measured", "us"), [](const Line& row) { return ResultJson(row.measured.us()); })
      .add(ColumnKey::csv("measured", "us"), Heading::right("measured us", "{:.1f}"), &Line::measured)
      .add({"predicted", "us"}, Heading::right("predicted us", "{:.1f}"),
           [](const Line& row) { return row.predicted.time; })
      .add({"measured_busbw", "GBps"}, Heading::right("measured GB/s", "{:.2f}"), &Line::measured_busbw)
      .add({"predicted_busbw", "GBps"}, Heading::right("predicted GB/s", "{:.2f}"),
           [](const Line& row) { return row.predicted.busbw; })
      .add(ColumnKey::json("interval_busbw", "GBps"),
           [](const Line& row) { return busbw_range(row.predicted); })
      .add(Heading::right("ratio", "{:.2f}"), &Line::ratio)
      .add(ColumnKey::json("algorithm"), [](const Line& row) { return row.predicted.choice.algorithm; })
      .add(ColumnKey::json("protocol"), [](const Line& row) { return row.predicted.choice.protocol; })
      .add(Heading::left("predicted as"), [](const Line& row) { return choice_text(row.predicted.choice); })
      .add({"judged"}, &Line::judged)
      .add(Heading::left(), [](const Line& row) { return row.judged ? "judged" : ""; })
      .finish();
}

Table compared_run_table(const std::vector<const ComparedRun*>& runs) {
  using Run = ComparedRun;
  return TableBuilder(runs)
      .add({"file"}, &Run::file)
      .add({"line"}, [](const Run& run) { return run.line > 0 ? Cell(run.line) : Cell(); })
      .add({.name = "hosts", .separator = " "}, &Run::hosts)
      .add({"verdict"}, Heading::page("Verdict"), &Run::verdict)
      .add(Heading::page("Run"), &run_title)
      .add({"collective"},
           [](const Run& run) { return run.scenario ? name_of(run.scenario->job.collective) : Cell(); })
      .add({"ranks"}, [](const Run& run) { return run.scenario ? run.ranks : Cell(); })
      .add(ColumnKey::json("nodes"),
           [](const Run& run) { return run.scenario ? run.scenario->nodes : Cell(); })
      .add(ColumnKey::json("reason"), Heading::page("Because"), &Run::reason)
      .add(ColumnKey::json("busbw_ratio"), &Run::ratio)
      .add(ColumnKey::json("above_prediction"), &Run::above_prediction)
      .add(ColumnKey::json("peer_ratio"), &Run::peer_ratio)
      .add(ColumnKey::json("died"), &Run::died)
      .finish();
}

Table cause_table(const std::vector<Cause>& causes) {
  const auto number = [&](const Cause& cause) { return &cause - causes.data() + 1; };
  const auto new_subject = [&](const Cause& cause) {
    return number(cause) > 1 && (&cause - 1)->subject == cause.subject ? "" : cause.subject;
  };
  const auto look_alikes = [&](const Cause& cause) {
    return mapped(cause.look_alikes, [&](std::size_t other) { return causes[other].cause; });
  };
  return TableBuilder(causes)
      .add(Heading::page(""), number)
      .add(Heading::page("For"), new_subject)
      .add({"cause"}, Heading::page("Cause"), &Cause::cause)
      .add({"code"}, &Cause::code)
      .add({"likelihood"}, Heading::page("Likelihood", "{:.0f}%"), &Cause::likelihood)
      .add({"error"}, &Cause::error)
      .add(Heading::page("Looks like"), &twin_numbers)
      .add({"confirm"}, Heading::page("To confirm"), &Cause::confirm)
      .add({"hosts"}, &Cause::hosts)
      .add({"subject"}, &Cause::subject)
      .add({"indistinguishable_from"}, look_alikes)
      .finish();
}

Table hosts_to_pull_table(const Comparison& comparison) {
  return TableBuilder(comparison.hosts_to_pull)
      .add({"host"}, Heading::page("Host"), &HostToPull::host)
      .add({"reason"}, Heading::page("Because"), &HostToPull::reason)
      .finish();
}

std::string run_title(const ComparedRun& run) {
  constexpr std::size_t kMostHostsNamed = 4;
  std::string title = run.line > 0 ? fmt::format("{}:{}", run.file, run.line) : run.file;
  if (run.scenario)
    title += fmt::format(": {} on {} ranks", name_of(run.scenario->job.collective), run.ranks);
  if (run.hosts.empty()) return title;
  return fmt::format(
      "{} ({})", title,
      run.hosts.size() > kMostHostsNamed ? fmt::format("{} hosts", run.hosts.size()) : join(run.hosts));
}

std::string test_title(const ComparedRun& run) {
  const Scenario& scenario = *run.scenario;
  const int gpus = scenario.nodes * scenario.job.ranks_per_node();
  return fmt::format("{} on {}, {}{} ranks", name_of(scenario.job.collective),
                     count_of(scenario.nodes, "node"),
                     gpus > run.ranks ? fmt::format("{} x ", gpus / run.ranks) : "", run.ranks);
}

std::string standard_text(const Comparison& comparison) {
  return comparison.pass_marks ? "held to the pass marks"
                               : fmt::format("tolerance {:g}%", 100 * comparison.tolerance);
}

std::string twin_numbers(const Cause& cause) {
  return join(mapped(cause.look_alikes, [](std::size_t other) { return std::to_string(other + 1); }));
}

std::string write_comparison(const Comparison& comparison, Format format) {
  return write_report(format, {.text = [&] { return comparison_text(comparison); },
                               .json = [&] { return comparison_json(comparison); },
                               .table = [&] { return comparison_rows(comparison); }});
}

}  // namespace collsim::detail
