#include "input/matrix/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <optional>

#include "core/error.hpp"
#include "core/files.hpp"
#include "input/matrix/entries.hpp"

namespace collsim::detail {
namespace {

/// Up to what the largest matrix takes. Empty for another file, and for a pipe, which can be read only once.
std::optional<std::string> read_if_npy(const std::string& path) {
  constexpr std::uintmax_t kMostBytes = std::uintmax_t{8} * kMaxMatrixRanks * (kMaxMatrixRanks + 1);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) return std::nullopt;
  std::ifstream stream(path, std::ios::binary);
  std::string content(kNpyMagic.size(), '\0');
  if (!stream.read(content.data(), std::ssize(content)) || content != kNpyMagic) return std::nullopt;
  content.resize(std::min(size, kMostBytes));
  stream.seekg(0).read(content.data(), std::ssize(content));
  return content;
}

}  // namespace

TrafficMatrix load_matrix(const std::string& source, MatrixRanks ranks, Notes& notes) {
  if (ranks.count() > kMaxMatrixRanks) {
    throw Error("--matrix", fmt::format("the job has {} ranks, and a matrix may have {} (the limit)",
                                        ranks.count(), kMaxMatrixRanks));
  }
  if (source.find('\n') != std::string::npos) return parse_csv_matrix(source, "matrix", ranks, notes);
  if (const auto content = read_if_npy(source)) return parse_npy_matrix(*content, source, ranks, notes);
  return parse_csv_matrix(read_text_file(source), source, ranks, notes);
}

}  // namespace collsim::detail
