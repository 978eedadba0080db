#pragma once

#include <string>
#include <string_view>

#include "input/node/draft.hpp"

namespace collsim::detail {

/// Saved or pasted output of `nvidia-smi topo -m`. Errors name `origin` and the line.
NodeDraft read_topo_matrix(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
