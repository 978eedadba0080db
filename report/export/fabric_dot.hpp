#pragma once

#include <string>

#include "analysis/fabric/summary.hpp"

namespace collsim::detail {

/// A Graphviz picture with a box per pod and level, a tile in it per switch, and one line for all the cables
/// between two boxes. Thin leaves and the ends of slow links are coloured.
std::string fabric_to_dot(const FabricSummary& summary);

/// Escaped for an HTML label, in which Graphviz acts even on backslashes.
std::string dot_label_text(std::string_view text);

}  // namespace collsim::detail
