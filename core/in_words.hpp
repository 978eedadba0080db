#pragma once

#include <string>
#include <vector>

namespace collsim::detail {

/// "a", "a and b", "a, b and c"; a list of more than `most` ends "and 5 more".
std::string in_words(const std::vector<std::string>& names, std::ptrdiff_t most = 5);

}  // namespace collsim::detail
