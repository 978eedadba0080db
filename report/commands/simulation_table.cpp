#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "core/quantities.hpp"
#include "report/commands/row_json.hpp"
#include "report/commands/token_table.hpp"
#include "report/commands/user_schedule.hpp"
#include "report/formats/text.hpp"
#include "report/simulation.hpp"
#include "spec/validate.hpp"

namespace collsim {
using namespace detail;

namespace {

using Rows = std::span<const Row>;

constexpr std::string_view kNcclTestsHeadings =
    "#                                                              out-of-place                       "
    "in-place\n"
    "#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw  "
    " "
    "busbw  #wrong\n"
    "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  "
    "(GB/s)\n";

/// With as many of two decimals as fit.
std::string fitted_number(double value, std::size_t width) {
  std::string text;
  for (const int decimals : {2, 1, 0}) {
    text = fmt::format("{:{}.{}f}", value, width, decimals);
    if (text.size() <= width) break;
  }
  return text;
}

std::string run_description(const Scenario& scenario, const SimulationResult& result) {
  const Job& job = scenario.job;
  std::string text =
      fmt::format("# Simulated by collsim, not measured: {} on {} ranks, {} x {} {}, NCCL {}.{}\n",
                  name_of(result.collective), result.ranks, scenario.nodes, job.devices.size(),
                  printable(scenario.node.gpu.name), job.nccl.major, job.nccl.minor);
  text += assumption_lines(result.notes, "# ");
  text += fmt::format("# Collective test starting: {}_perf\n", name_of(result.collective));
  text += fmt::format("# nThread {} nGpus {}", job.threads_per_process, job.gpus_per_thread);
  if (const auto* range = std::get_if<SizeRange>(&job.sizes)) {
    const bool by_factor = range->factor > 1;
    text += fmt::format(" minBytes {} maxBytes {} step: {}({})", range->min.count(), range->max.count(),
                        by_factor ? range->factor : range->step.count(), by_factor ? "factor" : "bytes");
  }
  text += fmt::format(" iters: {} validation: {:d} graph: {:d}\n", job.iterations, job.check, job.cuda_graph);
  if (result.reduced_max_size) {
    text += fmt::format("#\n# Reducing maxBytes to {} due to memory limitation\n",
                        result.reduced_max_size->count());
  }
  return text;
}

std::string nccl_tests_row(const Job& job, int ranks, const Row& row) {
  using enum Collective;
  const Collective kind = job.collective;
  const bool names_reduction =
      kind == AllReduce || kind == ReduceScatter || kind == Reduce || kind == SendRecv;
  const bool has_root = kind == Broadcast || kind == Reduce || kind == Gather || kind == Scatter;
  const std::int64_t count = row.size / job.dtype.size / (has_part_per_rank(kind) ? ranks : 1);
  const std::string timing = fmt::format("  {}  {}  {}  {:>6}", fitted_number(row.time.us(), 7),
                                         fitted_number(row.algbw.gbytes(), 6),
                                         fitted_number(row.busbw.gbytes(), 6), job.check ? "0" : "N/A");
  // In place and out of place move the same bytes.
  return fmt::format("{0:12}  {1:12}  {2:>8}  {3:>6}  {4:6}{5}{5}\n", row.size.count(), count, job.dtype.name,
                     names_reduction ? job.reduction : "none", has_root ? job.root : -1, timing);
}

bool ran_alike(const Row& first, const Row& second) {
  return first.choice.algorithm == second.choice.algorithm &&
         first.choice.protocol == second.choice.protocol && first.sharp == second.sharp &&
         first.engine == second.engine;
}

std::string from_to(const std::string& first, const std::string& last) {
  return first == last ? first : first + " to " + last;
}

/// The engine, and the widest of the rows' bounds.
std::string engine_cell(Rows rows) {
  const std::string_view name = name_of(rows.front().engine);
  if (!rows.front().bounds) return std::string(name);
  double below = 0;
  double above = 0;
  for (const Row& row : rows) {
    if (!row.bounds) continue;
    below = std::max(below, 1 - row.bounds->lower / row.time);
    above = std::max(above, row.bounds->upper / row.time - 1);
  }
  return fmt::format("{} (time bounded by -{:.1f}% and +{:.1f}%)", name, 100 * below, 100 * above);
}

std::string sizes_cell(Rows range) {
  return from_to(format_size(range[0].size), format_size(range.back().size));
}

std::string choices_by_size(Rows rows) {
  const std::vector<Rows> ranges = size_ranges(rows, &ran_alike);
  const Table table =
      TableBuilder(ranges)
          .add(Heading::left("sizes"), &sizes_cell)
          .add(Heading::left("algorithm"),
               [](const Rows& range) {
                 return fmt::format("{}{}", name_of(range[0].choice.algorithm),
                                    range[0].sharp ? " with SHARP" : "");
               })
          .add(Heading::left("protocol"), [](const Rows& range) { return name_of(range[0].choice.protocol); })
          .add(Heading::left("channels"),
               [](const Rows& range) {
                 return from_to(std::to_string(range[0].choice.channels),
                                std::to_string(range.back().choice.channels));
               })
          .add(Heading::left("engine"), &engine_cell)
          .finish();
  return aligned_text(table, "# ");
}

double interval_width(const Row& row) { return std::log(row.interval.upper / row.interval.lower); }

bool about_as_sure(const Row& first, const Row& second) {
  constexpr double kWidthSlack = 0.15;
  return std::abs(interval_width(second) - interval_width(first)) <= kWidthSlack * interval_width(first);
}

/// The widest of the rows' intervals.
std::string time_interval_cell(Rows range) {
  const Row& widest = *std::ranges::max_element(range, {}, &interval_width);
  return fmt::format("-{:.0f}% to +{:.0f}%", 100 * (1 - widest.interval.lower / widest.time),
                     100 * (widest.interval.upper / widest.time - 1));
}

std::string intervals_by_size(Rows rows) {
  // A program may have made its rows itself.
  if (std::ranges::any_of(rows, [](const Row& row) { return row.errors.empty(); })) return "";
  const std::vector<Rows> ranges = size_ranges(rows, &about_as_sure);
  const Table table = TableBuilder(ranges)
                          .add(Heading::left("sizes"), &sizes_cell)
                          .add(Heading::left("time"), &time_interval_cell)
                          .add(Heading::left("busbw at the last size (GB/s)"),
                               [](Rows range) { return busbw_interval_text(range.back()); })
                          .finish();
  return "#\n# 80% interval: four in five healthy machines of this description should lie inside.\n" +
         aligned_text(table, "# ");
}

}  // namespace

std::string simulation_table(const Scenario& scenario, const SimulationResult& result) {
  validate_settings(scenario.job);
  if (moves_tokens(result.collective)) return token_table(scenario, result);
  std::string text = fmt::format("{}#\n{}", run_description(scenario, result), kNcclTestsHeadings);
  Bandwidth mean_busbw;
  for (const Row& row : result.rows) {
    text += nccl_tests_row(scenario.job, result.ranks, row);
    mean_busbw += row.busbw / static_cast<double>(result.rows.size());
  }
  text +=
      fmt::format("# Out of bounds values : 0 OK\n# Avg bus bandwidth    : {:g}\n#\n", mean_busbw.gbytes());
  text += result.schedule ? schedule_beside_nccl(result) : choices_by_size(result.rows);
  return text + intervals_by_size(result.rows);
}

}  // namespace collsim
