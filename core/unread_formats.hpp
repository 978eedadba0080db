// Files that users bring in place of what is read: binary ones, and text from tools that we know.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace collsim::detail {

/// As Windows PowerShell and Notepad's "Unicode" begin a file.
bool has_utf16_mark(std::string_view head);

/// Throws Error, with what the file is and what to give instead, unless `head` can be the start of its text.
void refuse_binary(std::string_view head, const std::filesystem::path& path);

/// The same for text that a reader found nothing in, if it is known.
void refuse_unread_format(std::string_view text, const std::string& origin);

}  // namespace collsim::detail
