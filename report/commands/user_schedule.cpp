#include "report/commands/user_schedule.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "analysis/simulate/user_schedule.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "predict/interval/gain.hpp"
#include "report/commands/row_json.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

using ComparedSize = ScheduleComparison::Size;

std::string_view faster_of(const Row& own, const Row& nccl) {
  const auto beats = [](const Row& one, const Row& other) {
    return gain_over(other.errors, one.errors, other.time / one.time, false).holds();
  };
  return beats(own, nccl) ? "schedule" : (beats(nccl, own) ? "NCCL" : "either");
}

Table comparison_columns(const SimulationResult& result) {
  const std::vector<ComparedSize>& sizes = result.schedule->sizes;
  const auto own = [&](const ComparedSize& size) -> const Row& { return result.rows[&size - sizes.data()]; };
  return TableBuilder(sizes)
      .add(Heading::right("size"), [](const ComparedSize& size) { return format_size(size.nccl.size); })
      .add(Heading::right("time (us)", "{:.1f}"), [&](const ComparedSize& size) { return own(size).time; })
      .add({"nccl_time", "us"}, Heading::right("NCCL (us)", "{:.1f}"),
           [](const ComparedSize& size) { return size.nccl.time; })
      .add(Heading::left("NCCL runs"), [](const ComparedSize& size) { return choice_text(size.nccl.choice); })
      .add({"nccl_algorithm"}, [](const ComparedSize& size) { return size.nccl.choice.algorithm; })
      .add({"nccl_protocol"}, [](const ComparedSize& size) { return size.nccl.choice.protocol; })
      .add({"speedup"}, Heading::right("speedup", "{:.2f}"),
           [&](const ComparedSize& size) { return size.nccl.time / own(size).time; })
      .add({"faster"}, Heading::left("faster"),
           [&](const ComparedSize& size) { return faster_of(own(size), size.nccl); })
      .add({"selected"}, Heading::left("MSCCL picks it"), &ComparedSize::selected)
      .finish();
}

}  // namespace

Table with_schedule_columns(Table rows, const SimulationResult& result) {
  for (Column& column : rows.columns) {
    if (column.key && column.key->name == "algorithm") column.cells.assign(rows.rows, "Schedule");
  }
  return TableBuilder(result.rows).add(std::move(rows)).add(comparison_columns(result)).finish();
}

ResultJson schedule_json(const SimulationResult& result) {
  return {{"name", result.schedule->name}, {"blocks", result.schedule->blocks}};
}

std::string schedule_beside_nccl(const SimulationResult& result) {
  return fmt::format("# The schedule {} passed its proof. It has up to {} per rank.\n{}",
                     printable(quote(result.schedule->name)), count_of(result.schedule->blocks, "block"),
                     aligned_text(comparison_columns(result), "# "));
}

}  // namespace collsim::detail
