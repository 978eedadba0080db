#pragma once

#include <string>
#include <string_view>

#include "input/node/draft.hpp"

namespace collsim::detail {

/// The node in a log of NCCL_DEBUG_SUBSYS=GRAPH, with the job that ran on it and NCCL's plan for that job.
/// Errors name `origin` and the line.
NodeDraft read_graph_log(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
