// nccl-tests built without MPI=1 ignores its launcher: every process runs the whole test by itself.
#include <fmt/format.h>

#include <algorithm>

#include "input/nccl_tests/logged_test.hpp"

namespace collsim::detail::logs {
namespace {

using TestIterator = std::vector<LoggedTest>::iterator;

bool lists_two_first_ranks(const LoggedTest& test) {
  return std::ranges::count(test.run.ranks, 0, &LoggedRank::rank) > 1;
}

/// How many tests ran at once; 0 if these ran in turn. A run that died has a start too, but no end.
int overlapping_copies(TestIterator first, TestIterator last) {
  int starts = 0;
  int ends = 0;
  for (auto test = first; test != last; ++test) {
    starts += test->started ? 1 : 0;
    ends += test->closings;
  }
  return starts > 1 && (ends > 1 || std::any_of(first, last, lists_two_first_ranks)) ? starts : 0;
}

void warn_of_lone_process(LoggedTest& test) {
  MeasuredRun& run = test.run;
  const int per_process = run.launch.threads_per_process.value_or(1) * run.launch.gpus_per_thread.value_or(1);
  if (!test.started || test.rows.empty() || std::ssize(run.ranks) != per_process) return;
  if (test.launched_processes < 2 && per_process > 1) return;
  // The list of ranks may only have been cut.
  const auto fits = possible_collectives(test, {test.rows.back()});
  if (!fits.empty() &&
      std::ranges::all_of(fits, [&](const auto& fit) { return fit.fewest_ranks > per_process; }))
    return;
  run.notes.warn("built-without-mpi",
                 fmt::format("{}: the test ran in one process by itself; if a launcher started several, {}",
                             run.place(), kWithoutMpiAdvice));
}

}  // namespace

std::vector<LoggedTest> with_copies_joined(std::vector<LoggedTest> tests) {
  std::vector<LoggedTest> joined;
  for (auto first = tests.begin(); first != tests.end();) {
    auto last = first + 1;
    for (bool ended = first->finished; last != tests.end() && !(ended && last->started); ++last) {
      ended = ended || last->finished;
    }
    if (const int copies = overlapping_copies(first, last); copies > 0) {
      // Nothing says which copy printed a row.
      joined.push_back({.run = {.file = first->run.file, .line = first->run.line, .copies = copies}});
      first = last;
    }
    for (; first != last; ++first) {
      warn_of_lone_process(*first);
      joined.push_back(std::move(*first));
    }
  }
  return joined;
}

}  // namespace collsim::detail::logs
