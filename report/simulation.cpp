#include "report/simulation.hpp"

#include <nlohmann/json.hpp>

#include "report/commands/row_json.hpp"
#include "report/commands/user_schedule.hpp"
#include "report/formats/json.hpp"
#include "report/formats/report.hpp"

namespace collsim {
using namespace detail;

namespace {

Cell bounds_cell(const Row& row) {
  if (!row.bounds) return Cell::LeftOut();
  const CellRange busbw{row.busbw_at(row.bounds->upper).gbytes(), row.busbw_at(row.bounds->lower).gbytes()};
  return ResultJson{{"time_us", cell_json(time_range({row.bounds->lower, row.bounds->upper}))},
                    {"busbw_GBps", cell_json(busbw)}};
}

Table simulated_rows(const SimulationResult& result) {
  Table rows =
      TableBuilder(result.rows)
          .add(ColumnKey::csv("collective"), [&](const Row&) { return result.collective; })
          .add(ColumnKey::csv("ranks"), [&](const Row&) { return result.ranks; })
          .add(row_columns(result.rows))
          .add(ColumnKey::json("transfers"), &Row::transfers)
          .add(ColumnKey::json("bounds"), &bounds_cell)
          .add({"method"},
               [](const Row& row) { return row.method == Method::None ? Cell() : Cell(name_of(row.method)); })
          .finish();
  return result.schedule ? with_schedule_columns(std::move(rows), result) : rows;
}

std::string simulation_json(const Scenario& scenario, const SimulationResult& result) {
  ResultJson body = {{"collective", name_of(result.collective)},
                     {"ranks", result.ranks},
                     {"nodes", scenario.nodes},
                     {"dtype", scenario.job.dtype.name}};
  if (moves_tokens(result.collective)) body.erase("dtype");
  if (result.reduced_max_size) body["reduced_max_bytes"] = result.reduced_max_size->count();
  if (result.schedule) body["schedule"] = schedule_json(result);
  body["results"] = rows_json(simulated_rows(result));
  return json_result("simulate", body, result.notes);
}

}  // namespace

std::string write_simulation(const Scenario& scenario, const SimulationResult& result, Format format) {
  return write_report(format, {.text = [&] { return simulation_table(scenario, result); },
                               .json = [&] { return simulation_json(scenario, result); },
                               .table = [&] { return simulated_rows(result); }});
}

}  // namespace collsim
