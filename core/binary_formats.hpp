// Files that users bring in place of text, known by their first bytes.
#pragma once

#include <filesystem>
#include <string_view>

namespace collsim::detail {

/// Throws Error, with what the file is and what to give instead, unless `head` can be the start of its text.
void refuse_binary(std::string_view head, const std::filesystem::path& path);

}  // namespace collsim::detail
