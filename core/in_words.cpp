#include "core/in_words.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace collsim::detail {

std::string in_words(const std::vector<std::string>& names, std::ptrdiff_t most) {
  if (names.size() < 2) return join(names);
  const std::ptrdiff_t listed = std::min(std::ssize(names), most) - 1;
  const std::ptrdiff_t rest = std::ssize(names) - listed;
  return fmt::format("{} and {}", join({names.begin(), names.begin() + listed}),
                     rest == 1 ? names.back() : fmt::format("{} more", rest));
}

}  // namespace collsim::detail
