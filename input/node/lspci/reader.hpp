#pragma once

#include <string>
#include <string_view>

#include "input/node/draft.hpp"

namespace collsim::detail {

/// Saved `lspci -vvv` output, also with -n, -nn or -D. Errors name `origin` and the line.
NodeDraft read_lspci(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
