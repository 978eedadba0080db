// The result of `compare`.
#pragma once

#include <string>

#include "analysis/compare/compare.hpp"
#include "report/format.hpp"
#include "report/formats/table.hpp"

namespace collsim::detail {

std::string write_comparison(const Comparison& comparison, Format format);

std::string comparison_text(const Comparison& comparison);

/// The cells of a null row are left out.
Table compared_row_table(const std::vector<const ComparedRow*>& rows);
Table compared_run_table(const std::vector<const ComparedRun*>& runs);
Table cause_table(const std::vector<Cause>& causes);
Table hosts_to_pull_table(const Comparison& comparison);

/// A line for each of at most `most` peer sets, those with degraded runs first.
Table test_table(const Comparison& comparison, std::size_t most);

/// "tolerance 20%".
std::string standard_text(const Comparison& comparison);

/// "all_reduce on 2 nodes, 16 ranks", for a run that was simulated.
std::string test_title(const ComparedRun& run);

/// "a.log:12: all_reduce on 16 ranks (host03, host07)".
std::string run_title(const ComparedRun& run);

/// The positions among `causes`, counted from 1, of those that cannot be told from `cause`: "2, 3".
std::string twin_numbers(const Cause& cause);

}  // namespace collsim::detail
