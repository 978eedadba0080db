#include "input/workloads/traces/chakra/files.hpp"

#include <fmt/format.h>

#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "input/workloads/traces/chakra/groups.hpp"
#include "input/workloads/traces/chakra/rank_file.hpp"
#include "input/workloads/traces/gzip_file.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostChakraFiles = 16384;

std::filesystem::path without_gzip_ending(const std::filesystem::path& path) {
  return to_lower(path.extension().string()) == ".gz" ? path.stem() : path.filename();
}

struct ChakraFileName {
  std::filesystem::path prefix;
  std::int64_t rank = 0;
};

std::optional<ChakraFileName> chakra_file_name(const std::filesystem::path& path) {
  const std::filesystem::path stem = without_gzip_ending(path).stem();
  if (!is_named_as_chakra(path) || !stem.has_extension()) return std::nullopt;
  const auto rank = parse_integer(stem.extension().string().substr(1));
  if (!rank || *rank < 0) return std::nullopt;
  return ChakraFileName{stem.stem(), *rank};
}

std::vector<std::filesystem::path> files_of_ranks(const std::filesystem::path& path) {
  const auto own = chakra_file_name(path);
  if (!own) return {path};
  std::map<std::int64_t, std::filesystem::path> by_rank;
  std::error_code unlisted;
  for (const auto& entry : std::filesystem::directory_iterator(path.parent_path() / ".", unlisted)) {
    const auto name = chakra_file_name(entry.path());
    if (!name || name->prefix != own->prefix) continue;
    // Of a file that is there both packed and not, the one like the given one counts.
    if (!by_rank.contains(name->rank) || entry.path().extension() == path.extension())
      by_rank[name->rank] = path.parent_path() / entry.path().filename();
    if (by_rank.size() > kMostChakraFiles)
      throw Error(path.string(),
                  fmt::format("the trace has more than the limit of {} ranks", kMostChakraFiles));
  }
  by_rank[own->rank] = path;
  if (by_rank.size() == 1) return {path};
  std::vector<std::filesystem::path> files;
  for (const auto& [rank, file] : by_rank) {
    if (rank != std::ssize(files)) {
      throw Error(fmt::format("{}.{}.et", (path.parent_path() / own->prefix).string(), files.size()),
                  fmt::format("is missing, though the file of rank {} is there", rank));
    }
    files.push_back(file);
  }
  return files;
}

}  // namespace

bool is_named_as_chakra(const std::filesystem::path& path) {
  return to_lower(without_gzip_ending(path).extension().string()) == ".et";
}

ChakraTrace load_chakra_trace(const std::filesystem::path& path,
                              const std::function<void(double)>& progress) {
  const std::vector<std::filesystem::path> files = files_of_ranks(path);
  ChakraTrace trace;
  ChakraRoom room;
  for (const std::filesystem::path& each : files) {
    GzipFile file(
        each,
        [&](double share) {
          if (progress)
            progress((static_cast<double>(trace.ranks.size()) + share) / static_cast<double>(files.size()));
        },
        GzipFile::Content::Binary);
    trace.ranks.push_back(read_chakra_rank(file, each.string(), room));
  }
  // A recording's PREFIX.json is the input of its converter.
  if (const auto name = chakra_file_name(path); name && !trace.ranks.front().is_recorded)
    list_configured_groups(path.parent_path() / (name->prefix.string() + ".json"), trace.ranks.front());
  return trace;
}

}  // namespace collsim::detail
