#pragma once

#include <string>

#include "analysis/share/share.hpp"

namespace collsim::detail {

/// Jobs, leaves and spines as a Graphviz picture, with the shared links in colour. Leaves with the same jobs
/// share a box, and a line shows the fullest of the links that it stands for.
std::string share_to_dot(const ShareResult& result);

}  // namespace collsim::detail
