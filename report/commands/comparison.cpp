#include "report/commands/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"

namespace collsim::detail {
namespace {

ResultJson compared_run_json(const ComparedRun& run) {
  ResultJson json = {
      {"file", run.file},
      {"line", run.line > 0 ? ResultJson(run.line) : ResultJson()},
      {"collective", run.scenario ? ResultJson(name_of(run.scenario->job.collective)) : ResultJson()},
      {"ranks", run.scenario ? ResultJson(run.ranks) : ResultJson()},
      {"nodes", run.scenario ? ResultJson(run.scenario->nodes) : ResultJson()},
      {"hosts", run.hosts},
      {"verdict", name_of(run.verdict)},
      {"reason", run.reason},
      {"busbw_ratio", run.ratio ? ResultJson(rounded(*run.ratio)) : ResultJson()},
      {"above_prediction", run.above_prediction},
      {"peer_ratio", run.peer_ratio ? ResultJson(rounded(*run.peer_ratio)) : ResultJson()},
      {"died", run.died},
      {"rows", ResultJson::array()}};
  for (const ComparedRow& row : run.rows) {
    json["rows"].push_back({{"bytes", row.size.count()},
                            {"measured_us", row.measured.us()},
                            {"predicted_us", rounded(row.predicted.time.us())},
                            {"measured_busbw_GBps", rounded(row.measured_busbw.gbytes())},
                            {"predicted_busbw_GBps", rounded(row.predicted.busbw.gbytes())},
                            {"interval_busbw_GBps", interval_busbw_json(row.predicted)},
                            {"algorithm", name_of(row.predicted.choice.algorithm)},
                            {"protocol", name_of(row.predicted.choice.protocol)},
                            {"judged", row.judged}});
  }
  return json;
}

ResultJson observed_json(const Observed& seen) {
  const auto or_null = [](const auto& value) { return value ? ResultJson(*value) : ResultJson(); };
  return {{"nccl", or_null(seen.nccl)},
          {"ranks", or_null(seen.ranks)},
          {"network", or_null(seen.network)},
          {"gdr", or_null(seen.gdr())},
          {"coll_channels", or_null(seen.coll_channels)}};
}

std::string comparison_json(const Comparison& comparison) {
  ResultJson body = {{"verdict", name_of(comparison.verdict)},
                     {"tolerance", comparison.tolerance},
                     {"findings", texts_of(comparison.notes.findings)},
                     {"suspect_hosts", comparison.suspect_hosts},
                     {"causes", ResultJson::array()},
                     {"runs", ResultJson::array()}};
  body["observed"] = observed_json(comparison.observed.job);
  body["host_groups"] = comparison.host_groups;
  body["suspect_switches"] = comparison.suspect_switches;
  body["slow_pairs"] = comparison.slow_pairs;
  body["failed_hosts"] = comparison.failed_hosts;
  body["hosts_to_pull"] = ResultJson::array();
  for (const auto& [host, reason] : comparison.hosts_to_pull)
    body["hosts_to_pull"].push_back({{"host", host}, {"reason", reason}});
  body["undetected"] = comparison.undetected;
  for (const Cause& cause : comparison.causes) {
    std::vector<std::string> look_alikes;
    look_alikes.reserve(cause.look_alikes.size());
    for (const std::size_t other : cause.look_alikes) look_alikes.push_back(comparison.causes[other].cause);
    body["causes"].push_back({{"cause", cause.cause},
                              {"code", cause.code},
                              {"likelihood", rounded(cause.likelihood)},
                              {"error", rounded(cause.error)},
                              {"confirm", cause.confirm},
                              {"hosts", cause.hosts},
                              {"subject", cause.subject},
                              {"indistinguishable_from", look_alikes}});
  }
  for (const ComparedRun& run : comparison.runs) body["runs"].push_back(compared_run_json(run));
  return json_result("compare", body, comparison.notes);
}

Table comparison_rows(const Comparison& comparison) {
  /// A run that could not be simulated has one line, without a row.
  struct Line {
    const ComparedRun& run;
    const ComparedRow* row = nullptr;
  };
  std::vector<Line> lines;
  for (const ComparedRun& run : comparison.runs) {
    if (!run.scenario) {
      lines.push_back({run});
      continue;
    }
    for (const ComparedRow& row : run.rows) lines.push_back({run, &row});
  }
  const auto of_row = [](auto cell_of) {
    return [cell_of](const Line& line) { return line.row != nullptr ? Cell(cell_of(*line.row)) : Cell(); };
  };
  return TableBuilder(lines)
      .add({"file"}, [](const Line& line) { return line.run.file; })
      .add({"line"}, [](const Line& line) { return line.run.line > 0 ? Cell(line.run.line) : Cell(); })
      .add({"hosts"}, [](const Line& line) { return join(line.run.hosts, " "); })
      .add({"verdict"}, [](const Line& line) { return name_of(line.run.verdict); })
      .add({"collective"},
           [](const Line& line) {
             return line.run.scenario ? name_of(line.run.scenario->job.collective) : "";
           })
      .add({"ranks"}, [](const Line& line) { return line.run.scenario ? Cell(line.run.ranks) : Cell(); })
      .add({"bytes"}, of_row([](const ComparedRow& row) { return row.size.count(); }))
      .add({"measured", "us"}, of_row([](const ComparedRow& row) { return row.measured.us(); }))
      .add({"predicted", "us"}, of_row([](const ComparedRow& row) { return row.predicted.time.us(); }))
      .add({"measured_busbw", "GBps"},
           of_row([](const ComparedRow& row) { return row.measured_busbw.gbytes(); }))
      .add({"predicted_busbw", "GBps"},
           of_row([](const ComparedRow& row) { return row.predicted.busbw.gbytes(); }))
      .add({"judged"}, of_row([](const ComparedRow& row) { return row.judged; }))
      .finish();
}

}  // namespace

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
  std::vector<std::string> numbers;
  numbers.reserve(cause.look_alikes.size());
  for (const std::size_t other : cause.look_alikes) numbers.push_back(std::to_string(other + 1));
  return join(numbers);
}

std::string write_comparison(const Comparison& comparison, Format format) {
  return write_report(format, {.text = [&] { return comparison_text(comparison); },
                               .json = [&] { return comparison_json(comparison); },
                               .table = [&] { return comparison_rows(comparison); }});
}

}  // namespace collsim::detail
