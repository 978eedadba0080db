// The files of this machine. One root holds them all: hwloc's HWLOC_FSROOT, or else "/".
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace collsim::detail::host {

/// Empty if it is not set.
std::string variable(const char* name);
std::filesystem::path rooted(const std::filesystem::path& path);

// These take a path that is already below the root, and give nothing for one that cannot be read.

bool has(const std::filesystem::path& path);
/// The first 8 MiB of a plain file.
std::string bytes(const std::filesystem::path& path);
/// Without the blanks at its ends.
std::string text(const std::filesystem::path& path);
/// Sorted.
std::vector<std::filesystem::path> entries(const std::filesystem::path& folder);

}  // namespace collsim::detail::host
