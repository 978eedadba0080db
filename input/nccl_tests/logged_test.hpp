// One start of an nccl-tests program, as the text and JSON readers hand it over.
#pragma once

#include "core/text.hpp"
#include "input/nccl_tests/measured_run.hpp"
#include "input/scenario/job_reader.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::logs {

inline constexpr std::string_view kAggregationWarning =
    "the run aggregates operations (-m), which is not modelled; small sizes will differ";

inline constexpr std::string_view kWithoutMpiAdvice =
    "nccl-tests was built without MPI=1, or with another MPI than the launcher's; rebuild it and run it "
    "again";

struct LoggedRow {
  int line = 0;
  Bytes size;
  std::int64_t count = 0;
  std::string type;
  /// Empty where the column is missing or blank.
  std::string redop;
  std::optional<int> root;
  Duration time;
  Bandwidth algbw;
  std::optional<Bandwidth> busbw;
  /// Half a unit of the last printed digit of the two rates.
  Bandwidth rounding;
  /// The time column holds the host's launch time (-C 1).
  bool cpu_time = false;
  /// Whether the values were checked out of place and in place; only alltoall and sendrecv skip the latter.
  bool checked = false;
  std::optional<bool> checked_in_place;
  bool wrong_values = false;
};

struct LoggedTest {
  /// Without what differs from row to row.
  MeasuredRun run;
  std::vector<LoggedRow> rows;
  /// Absent without a header. Before 2022 each program printed only the columns that it needs.
  std::optional<bool> has_redop_column;
  /// The settings line and the closing lines were seen.
  bool started = false;
  bool finished = false;
  /// How often the last of the closing lines was seen.
  int closings = 0;
  /// As an echoed launcher asked for; 0 if unknown.
  int launched_processes = 0;
};

std::vector<LoggedTest> read_text(std::string_view text, const std::string& origin);
/// Makes one test of the pieces that copies left when they wrote at once, and warns of a copy by itself.
std::vector<LoggedTest> with_copies_joined(std::vector<LoggedTest> tests);
LoggedTest read_json(std::string_view text, const std::string& origin);

/// The collectives that would print `rows`, which share their type, operation and root.
std::vector<PossibleCollective> possible_collectives(const LoggedTest& test,
                                                     const std::vector<LoggedRow>& rows);

/// Whether algbw is the size over the time, as it is in every row that is in one piece.
bool rate_matches_time(const LoggedRow& row);

/// From NCCL's version code: 22703, or 2804 before 2.9.
std::optional<NcclVersion> version_from_code(std::int64_t code);

}  // namespace collsim::detail::logs
