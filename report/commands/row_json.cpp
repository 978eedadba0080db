#include "report/commands/row_json.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/quantities.hpp"
#include "core/text.hpp"
#include "input/scenario/load.hpp"
#include "report/formats/text.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {

Table row_columns(std::span<const Row> rows) {
  TableBuilder table(rows);
  if (!rows.empty() && rows.front().tokens)
    table.add({"tokens"}, &Row::tokens).add({"mode"}, [](const Row& row) { return choice_text(row); });
  return table.add({"bytes"}, &Row::size)
      .add({"time", "us"}, &Row::time)
      .add({"algbw", "GBps"}, &Row::algbw)
      .add({"busbw", "GBps"}, &Row::busbw)
      .add({"algorithm"}, [](const Row& row) { return row.choice.algorithm; })
      .add({"protocol"}, [](const Row& row) { return row.choice.protocol; })
      .add({"channels"}, [](const Row& row) { return row.choice.channels; })
      .add({"sharp"}, &Row::sharp)
      .add({"engine"}, &Row::engine)
      .add(ColumnKey::csv("time", "us"),
           [](const Row& row) {
             return row.bounds ? std::optional(time_range({row.bounds->lower, row.bounds->upper}))
                               : std::nullopt;
           })
      .add({"interval", "us"}, [](const Row& row) { return time_range(row.interval); })
      .add({"interval_busbw", "GBps"}, &busbw_range)
      .finish();
}

ResultJson row_json(const Row& row) { return rows_json(row_columns({&row, 1})).front(); }

CellRange time_range(Interval interval) { return {interval.lower.us(), interval.upper.us()}; }

CellRange busbw_range(const Row& row) {
  return {row.busbw_at(row.interval.upper).gbytes(), row.busbw_at(row.interval.lower).gbytes()};
}

std::string busbw_interval_text(const Row& row) { return cell_text(busbw_range(row)); }

std::string choice_text(const Choice& choice) {
  return fmt::format("{} {}", name_of(choice.algorithm), name_of(choice.protocol));
}

std::string choice_text(const Row& row) {
  if (!row.tokens) return choice_text(row.choice);
  using enum Experts::Mode;
  return mode_name({.mode = row.choice.protocol == Protocol::LL ? LowLatency : Throughput});
}

std::string size_text(const Row& row) {
  return row.tokens ? count_of(*row.tokens, "token") : format_size(row.size);
}

Cell scenario_cell(const Scenario& scenario) { return ResultJson::parse(scenario_to_json(scenario)); }

ResultJson bottleneck_json(const Bottleneck& bottleneck) {
  return {{"kind", name_of(bottleneck.kind)},
          {"where", bottleneck.where},
          {"node", cell_json(node_or_null(bottleneck.node))}};
}

Cell node_or_null(int node) { return node < 0 ? Cell() : Cell(node); }

}  // namespace collsim::detail
