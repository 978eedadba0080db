#include "report/commands/acceptance.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/commands/row_json.hpp"
#include "report/export/slurm.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

std::size_t run_count(const AcceptanceTest& test) {
  std::size_t count = 0;
  for (const auto& round : test.rounds) count += round.size();
  return count;
}

Table acceptance_rows(const AcceptancePlan& plan) {
  using Test = AcceptanceTest;
  return TableBuilder(plan.tests)
      .add({"name"}, &Test::name)
      .add({"command"}, &command_line_of)
      .add({"nodes"}, [](const Test& test) { return test.scenario.nodes; })
      .add({"runs"}, &run_count)
      .add({"bytes"}, [](const Test& test) { return test.expected.size; })
      .add({"expected_busbw", "GBps"}, [](const Test& test) { return test.expected.busbw; })
      .add({"min_busbw", "GBps"}, &Test::least)
      .add({"detects"}, &Test::detects)
      .add(ColumnKey::json("interval_busbw", "GBps"),
           [](const Test& test) { return busbw_range(test.expected); })
      .add(ColumnKey::json("rounds"), [](const Test& test) { return ResultJson(test.rounds); })
      .add(ColumnKey::json("scenario"), [](const Test& test) { return scenario_cell(test.scenario); })
      .finish();
}

std::string acceptance_json(const AcceptancePlan& plan) {
  return json_result("accept", {{"tests", rows_json(acceptance_rows(plan))}, {"undetected", plan.undetected}},
                     plan.notes);
}

std::string acceptance_text(const AcceptancePlan& plan) {
  std::string text =
      fmt::format("Acceptance tests for {} of {}, one process per GPU.\n",
                  count_of(plan.system.nodes, "node"), count_of(plan.system.job.devices.size(), "GPU"));
  for (int number = 0; const AcceptanceTest& test : plan.tests) {
    text += fmt::format("\n{}. {}: {} on {} in {}\n   {}\n", ++number, test.name,
                        count_of(run_count(test), "run"), count_of(test.scenario.nodes, "node"),
                        count_of(test.rounds.size(), "round"), printable(command_line_of(test)));
    text += fmt::format("   At {}, expect {:.4g} GB/s busbw. Pass mark: {:.4g} GB/s.\n",
                        format_size(test.expected.size), test.expected.busbw.gbytes(), test.least.gbytes());
    if (!test.detects.empty()) text += wrapped("Detects: " + join(test.detects, "; "), "   ");
  }
  if (!plan.undetected.empty()) text += "\nWhat no test can tell from the model's error:\n";
  for (const std::string& fault : plan.undetected) text += wrapped(fault, "  ");
  text +=
      "\nEach mark is what nine in ten healthy machines of this description reach.\n"
      "`--to slurm` writes a script that runs the tests and judges them.\n";
  return text + assumption_lines(plan.notes);
}

}  // namespace

std::string write_acceptance(const AcceptancePlan& plan, Format format) {
  return write_report(format, {.text = [&] { return acceptance_text(plan); },
                               .json = [&] { return acceptance_json(plan); },
                               .table = [&] { return acceptance_rows(plan); }});
}

}  // namespace collsim::detail
