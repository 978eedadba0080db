// The result of `explain`.
#pragma once

#include <string>

#include "analysis/explain/explain.hpp"
#include "report/format.hpp"
#include "report/formats/table.hpp"

namespace collsim::detail {

std::string write_explanation(const Explanation& explanation, Format format);

/// "all_reduce of 1 GiB on 16 GPUs in 2 nodes: 47.8 GB/s busbw (...)".
std::string explanation_headline(const Explanation& explanation);
std::string interval_sentence(const Row& row);

Table suggestion_table(const std::vector<Suggestion>& suggestions);
Table ruled_out_table(const std::vector<RuledOut>& algorithms);
/// The busier direction of each link, busiest first.
Table busiest_link_table(const Accounting& accounting, std::size_t most);

}  // namespace collsim::detail
