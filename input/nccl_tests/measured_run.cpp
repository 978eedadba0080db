#include "input/nccl_tests/measured_run.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "core/unread_formats.hpp"
#include "input/nccl_tests/logged_test.hpp"

namespace collsim::detail {
namespace {

using logs::LoggedRow;
using logs::LoggedTest;

std::vector<LoggedTest> logged_tests(std::string_view text, const std::string& origin) {
  const auto start = trim(text);
  if (!start.starts_with('{') || !trim(start.substr(1)).starts_with('"'))
    return logs::read_text(text, origin);
  LoggedTest test = logs::read_json(text, origin);
  if (!test.started && test.rows.empty()) return {};
  return {std::move(test)};
}

/// Orders the ranks, and gives a torn host name that of the neighbour whose device numbers it continues.
void repair_ranks(std::vector<LoggedRank>& ranks) {
  std::ranges::stable_sort(ranks, {}, &LoggedRank::rank);
  const auto same_rank = [](const LoggedRank& a, const LoggedRank& b) { return a.rank == b.rank; };
  ranks.erase(std::unique(ranks.begin(), ranks.end(), same_rank), ranks.end());
  for (std::size_t at = 0; at < ranks.size(); ++at) {
    if (!ranks[at].host.empty()) continue;
    if (at > 0 && ranks[at - 1].device < ranks[at].device) {
      ranks[at].host = ranks[at - 1].host;
    } else if (at + 1 < ranks.size() && ranks[at].device < ranks[at + 1].device) {
      ranks[at].host = ranks[at + 1].host;
    }
  }
  std::erase_if(ranks, [](const LoggedRank& rank) { return rank.host.empty(); });
}

bool same_columns(const LoggedRow& a, const LoggedRow& b) {
  return a.type == b.type && a.redop == b.redop && a.root == b.root;
}

/// Whether a script started the test again for the next size.
bool continues_sweep(const LoggedTest& sweep, std::size_t starts, const LoggedTest& next) {
  if (sweep.rows.size() != starts || next.rows.size() != 1 || !sweep.finished) return false;
  const auto same_gpu = [](const LoggedRank& a, const LoggedRank& b) {
    return a.host == b.host && a.device == b.device && a.bus_id == b.bus_id && a.group == b.group;
  };
  return next.rows[0].size > sweep.rows.back().size && same_columns(next.rows[0], sweep.rows.back()) &&
         next.run.program == sweep.run.program && next.run.launch == sweep.run.launch &&
         !next.run.ranks.empty() && std::ranges::equal(next.run.ranks, sweep.run.ranks, same_gpu) &&
         std::ranges::equal(possible_collectives(next, next.rows), possible_collectives(sweep, sweep.rows),
                            [](auto a, auto b) { return a.collective == b.collective; });
}

std::vector<LoggedTest> join_single_sizes(std::vector<LoggedTest> tests) {
  std::vector<LoggedTest> joined;
  std::size_t starts = 0;
  for (LoggedTest& test : tests) {
    if (joined.empty() || !continues_sweep(joined.back(), starts, test)) {
      joined.push_back(std::move(test));
      starts = 1;
      continue;
    }
    LoggedTest& sweep = joined.back();
    sweep.rows.push_back(test.rows[0]);
    sweep.finished = test.finished;
    sweep.run.wrong_values = sweep.run.wrong_values || test.run.wrong_values;
    sweep.run.decisions.choices.merge(test.run.decisions.choices);
    sweep.run.notes.merge(test.run.notes);
    sweep.run.notes.assume("sweep-joined",
                           sweep.run.place() + ": consecutive tests of one size each are taken as one sweep");
    ++starts;
  }
  return joined;
}

void add_measured_row(const LoggedRow& row, MeasuredRun& run) {
  const auto warn = [&](std::string_view text) {
    const auto where =
        row.line > 0 ? fmt::format(":{}", row.line) : fmt::format(": size {}", row.size.count());
    run.notes.warn("doubtful-row", fmt::format("{}{}: {}", run.file, where, text));
  };
  constexpr Bytes kLargest = kGiB * 4096;
  run.wrong_values = run.wrong_values || row.wrong_values;
  if (row.size < Bytes(0) || row.size > kLargest) return warn("left out: no GPU holds that size");
  if (row.cpu_time) {
    if (row.algbw < row.rounding * 100 || row.size == Bytes(0)) {
      return warn("left out: the time is the host's (-C 1), and algbw has too few digits to give the GPU's");
    }
    run.notes.assume("host-times",
                     run.place() + ": the time column is the host's (-C 1), so times are size over algbw");
    return run.rows.push_back({row.size, row.size / row.algbw, row.wrong_values});
  }
  if (row.time < Duration::from_us(0.001) || row.time > Duration::from_ms(1e9)) {
    return warn("left out: the time is not one that a run can take");
  }
  if (!logs::rate_matches_time(row)) warn("algbw is not the size over the time; the time was used");
  run.rows.push_back({row.size, row.time, row.wrong_values});
}

MeasuredRun run_of_rows(const LoggedTest& test, const std::vector<LoggedRow>& rows) {
  MeasuredRun run = test.run;
  const LoggedRow& first = rows.front();
  if (first.line != test.rows.front().line) run.line = first.line;
  run.possible = possible_collectives(test, rows);
  run.dtype = {first.type, element_size(first.type).value_or(Bytes(1))};
  if (first.redop != "none") run.reduction = first.redop;
  if (first.root >= 0) run.root = first.root;
  for (const LoggedRow& row : rows) add_measured_row(row, run);
  if (run.wrong_values)
    run.notes.warn("wrong-values", run.place() + ": nccl-tests found wrong values in the results");
  return run;
}

/// With "-d all", "-o all" or "-r all", one table holds several sweeps.
void append_runs(LoggedTest test, std::vector<MeasuredRun>& runs) {
  test.run.cut_short = test.started && !test.finished;
  if (test.run.cut_short && !test.rows.empty()) {
    test.run.notes.warn(
        "log-cut", fmt::format("{}: the output ends after the row of {}: the run died, or the log is cut",
                               test.run.place(), format_size(test.rows.back().size)));
  }
  if (test.rows.empty()) runs.push_back(test.run);
  for (auto first = test.rows.begin(); first != test.rows.end();) {
    const auto last =
        std::find_if_not(first, test.rows.end(), [&](auto& row) { return same_columns(*first, row); });
    runs.push_back(run_of_rows(test, {first, last}));
    test.run.notes = {};
    first = last;
  }
}

}  // namespace

std::string MeasuredRun::place() const { return line > 0 ? fmt::format("{}:{}", file, line) : file; }

std::vector<std::string> MeasuredRun::hosts() const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  for (const LoggedRank& rank : ranks) {
    if (seen.insert(rank.host).second) names.push_back(rank.host);
  }
  return names;
}

bool looks_like_nccl_log(std::string_view text) {
  try {
    return !logged_tests(text, "log").empty();
  } catch (const Error&) {
    return false;
  }
}

std::vector<MeasuredRun> parse_nccl_log(std::string_view text, const std::string& origin) {
  auto tests = logged_tests(text, origin);
  if (tests.empty()) {
    refuse_unread_format(text, origin);
    throw Error(origin,
                "no nccl-tests output found; expected its table (size, count, type, ..., time, algbw, busbw) "
                "or the JSON that -J writes");
  }
  for (LoggedTest& test : tests) repair_ranks(test.run.ranks);
  std::vector<MeasuredRun> runs;
  for (LoggedTest& test : join_single_sizes(std::move(tests))) append_runs(std::move(test), runs);
  return runs;
}

}  // namespace collsim::detail
