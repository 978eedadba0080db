// lspci prints no count and no closing line, so only what it lists can show that a part is missing.
#pragma once

#include <string>

#include "input/node/lspci/functions.hpp"

namespace collsim::detail::lspci {

/// Throws Error, naming `origin` and a line, if the listing is cut off. It lists functions with their
/// details.
void require_whole(const Functions& functions, const std::string& origin);

}  // namespace collsim::detail::lspci
