#include "input/node/topo_matrix/words.hpp"

#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "spec/device_number.hpp"
#include "spec/limits.hpp"

namespace collsim::detail {
namespace {

constexpr std::string_view kMatrixDigits = "0123456789";

bool has_digit_at(std::string_view word, std::size_t at) {
  return at < word.size() && kMatrixDigits.find(word[at]) != std::string_view::npos;
}

/// Of the cell with which `word` starts; 0 if there is none.
std::size_t leading_cell_length(std::string_view word) {
  for (const std::string_view name : {"X", "PIX", "PXB", "PHB", "NODE", "SYS", "SOC"}) {
    if (word.starts_with(name)) return name.size();
  }
  if (!word.starts_with("NV") || !has_digit_at(word, 2)) return 0;
  const auto end = std::min(word.find_first_not_of(kMatrixDigits, 2), word.size());
  if (!word.substr(end).starts_with('-')) return end;
  // A CPU list follows, as in NV180-31. No GPU has more than 18 links.
  return word[2] == '1' && end > 4 ? 4 : 3;
}

/// Appends the cells of `word` and the affinity after them. False, with nothing appended, if it is not that.
bool append_glued_cells(std::string_view word, std::vector<std::string>& parts) {
  const std::size_t before = parts.size();
  for (std::size_t length = 0; (length = leading_cell_length(word)) > 0; word.remove_prefix(length)) {
    parts.emplace_back(word.substr(0, length));
  }
  const bool ends_in_blank_value = word.ends_with("N/A");
  if (ends_in_blank_value) word.remove_suffix(3);
  if (word.find_first_not_of("0123456789,-") != std::string_view::npos) {
    parts.resize(before);
    return false;
  }
  if (!word.empty()) parts.emplace_back(word);
  if (ends_in_blank_value) parts.emplace_back("N/A");
  return true;
}

}  // namespace

std::vector<std::string> matrix_words(std::string_view line) {
  std::string clean;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const auto end = line[i] == '[' ? line.find_first_not_of("0123456789;", i + 1) : std::string_view::npos;
    const auto letter = static_cast<unsigned char>(line[i]);
    if (end != std::string_view::npos && line[end] == 'm') {
      i = end;
    } else {
      clean += std::isgraph(letter) == 0 || std::string_view("|>^[`*").find(line[i]) != std::string_view::npos
                   ? ' '
                   : line[i];
    }
  }
  const auto found = words(clean);
  return {found.begin(), found.end()};
}

std::optional<MatrixCell> parse_matrix_cell(std::string_view word) {
  const std::string upper = to_upper(word);
  const std::vector<std::string_view> names = {"X", "PIX", "PXB", "PHB", "NODE", "SYS"};
  // Drivers before 2018 wrote SOC for SYS.
  const auto name = std::find(names.begin(), names.end(), upper == "SOC" ? "SYS" : upper);
  if (name != names.end()) return MatrixCell{static_cast<PcieDistance>(name - names.begin())};
  const int links = device_number(word, "nv").value_or(0);
  if (links < 1 || links > kMaxNvlinksPerGpu) return std::nullopt;
  return MatrixCell{.nvlinks = links};
}

std::vector<std::string> unglued_labels(const std::vector<std::string>& words) {
  constexpr std::size_t kLongestStem = 8;
  std::vector<std::string> labels;
  for (const std::string_view word : words) {
    // Old drivers name a NIC's column as its driver does, and the next column is likely to be of that kind.
    const auto stem = word.substr(0, std::min(word.find_first_of(kMatrixDigits), kLongestStem));
    std::size_t start = 0;
    for (std::size_t at = 1; at < word.size(); ++at) {
      const auto follows = [&](std::string_view name) {
        return name.size() > 2 && word.substr(at).starts_with(name);
      };
      if (!has_digit_at(word, at - 1)) continue;
      if (!follows("GPU") && !follows("NIC") && !follows("CPU") && !follows("mlx") && !follows(stem))
        continue;
      labels.emplace_back(word.substr(start, at - start));
      start = at;
    }
    labels.emplace_back(word.substr(start));
  }
  return labels;
}

std::vector<std::string> unglued_row(const std::vector<std::string>& words) {
  std::vector<std::string> parts;
  for (const std::string_view word : words) {
    if (append_glued_cells(word, parts)) continue;
    const auto digit = parts.empty() ? word.find_first_of(kMatrixDigits) : std::string_view::npos;
    const auto cell = std::min(word.find_first_of("XPNS", digit), word.size());
    parts.emplace_back(word.substr(0, cell));
    if (!append_glued_cells(word.substr(cell), parts)) parts.back() = word;
  }
  return parts;
}

}  // namespace collsim::detail
