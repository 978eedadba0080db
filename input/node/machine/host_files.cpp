#include "input/node/machine/host_files.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>

#include "core/text.hpp"
#include "spec/limits.hpp"

namespace collsim::detail::host {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::filesystem::path rooted(const std::filesystem::path& path) {
  const std::string root = variable("HWLOC_FSROOT");
  return root.empty() ? path : root / path.relative_path();
}

bool has(const std::filesystem::path& path) {
  std::error_code ignored;
  return exists(path, ignored);
}

std::string bytes(const std::filesystem::path& path) {
  std::error_code ignored;
  std::string content;
  if (!is_regular_file(path, ignored)) return content;
  // The kernel's files do not know their size.
  std::ifstream file(path, std::ios::binary);
  for (std::array<char, 4096> block{}; file && content.size() < kMaxTopologyFileBytes;)
    content.append(block.data(), static_cast<std::size_t>(file.read(block.data(), block.size()).gcount()));
  return content;
}

std::string text(const std::filesystem::path& path) { return std::string(trim(bytes(path))); }

std::vector<std::filesystem::path> entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> found;
  std::error_code error;
  for (std::filesystem::directory_iterator each(folder, error); !error && each != end(each);
       each.increment(error))
    found.push_back(each->path());
  std::ranges::sort(found);
  return found;
}

}  // namespace collsim::detail::host
