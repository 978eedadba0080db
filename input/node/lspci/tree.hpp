// `lspci -tv`, which shows the tree and the devices' names, and nothing else.
#pragma once

#include <string>
#include <string_view>

#include "input/node/draft.hpp"

namespace collsim::detail {

bool is_lspci_tree(std::string_view text);
/// Also with -n or -nn. Errors name `origin` and the line.
NodeDraft read_lspci_tree(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
