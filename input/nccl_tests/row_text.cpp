#include "input/nccl_tests/row_text.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace collsim::detail::logs {
namespace {

constexpr std::array<std::string_view, 7> kRedopCells = {"sum", "prod",   "max", "min",
                                                         "avg", "mulsum", "none"};
constexpr std::string_view kUnchecked = "N/A";

bool is_redop_cell(std::string_view word) {
  return std::ranges::find(kRedopCells, word) != kRedopCells.end();
}
bool is_figure_cell(std::string_view word) { return word == kUnchecked || parse_number(word); }
bool is_row_cell(std::string_view word) {
  return is_figure_cell(word) || is_redop_cell(word) || element_size(word);
}

/// The cell in "-1host:12:12", where a message of NCCL's followed it without a blank; else empty.
std::string_view glued_cell(std::string_view word, const std::vector<LoggedRank>& ranks) {
  constexpr std::size_t kLongestCell = 16;
  const auto head = word.substr(0, word.find_first_of(":["));
  if (head.size() == word.size()) return {};
  // Host names may begin with digits, so a known name is the safer cut.
  for (const auto& rank : ranks) {
    if (rank.host.empty() || !head.ends_with(rank.host)) continue;
    const auto cell = head.substr(0, head.size() - rank.host.size());
    if (cell.empty() || is_row_cell(cell)) return cell;
  }
  for (auto length = std::min(head.size(), kLongestCell); length > 0; --length) {
    if (is_row_cell(head.substr(0, length))) return head.substr(0, length);
  }
  return {};
}

double half_last_digit(std::string_view figure) {
  const auto point = figure.find('.');
  return 0.5 * std::pow(0.1, point == std::string_view::npos ? 0 : figure.size() - point - 1);
}

}  // namespace

std::optional<Columns> header_columns(Words words) {
  const auto has = [&](std::string_view name) { return std::ranges::find(words, name) != words.end(); };
  if (!has("size") || !has("algbw") || !has("busbw")) return std::nullopt;
  Columns columns{.root = has("root"), .cpu_time = has("cputime")};
  const auto first = std::ranges::find(words, "algbw");
  const auto second = std::find(first + 1, words.end(), "algbw");
  if (second != words.end()) columns.per_half = std::max<std::size_t>(second - first, 4);
  return columns;
}

bool resembles_row(Words words) {
  const auto figures = std::ranges::count_if(words, is_figure_cell);
  const auto decimals = std::ranges::count_if(words, [](auto word) {
    return word.find_first_of(".,") != std::string_view::npos && word.front() <= '9';
  });
  const bool has_type = std::ranges::any_of(words, [](auto word) { return element_size(word).has_value(); });
  return (decimals >= 2 && figures >= 3 && (has_type || 2 * figures > std::ssize(words))) ||
         (figures == std::ssize(words) && figures > 0);
}

std::optional<std::size_t> start_of_row(std::string_view line) {
  const auto all = words(line);
  for (std::size_t at = 0; at + 2 < all.size(); ++at) {
    const auto size = all[at].substr(all[at].find_last_of(":]>)=") + 1);
    if (parse_integer(size) >= 0 && parse_integer(all[at + 1]) >= 0 && element_size(all[at + 2]))
      return size.data() - line.data();
  }
  return std::nullopt;
}

std::optional<RowText> RowText::find(Words words, int line, const std::vector<LoggedRank>& ranks) {
  for (std::size_t at = 0; at + 2 < words.size(); ++at) {
    if (parse_integer(words[at]).value_or(-1) < 0 || parse_integer(words[at + 1]).value_or(-1) < 0) continue;
    if (!element_size(words[at + 2]) && !element_size(glued_cell(words[at + 2], ranks))) continue;
    RowText row;
    row.line_ = line;
    row.prefix_words_ = at;
    row.take_cells(words.subspan(at), ranks);
    return row;
  }
  return std::nullopt;
}

void RowText::take_cells(Words words, const std::vector<LoggedRank>& ranks) {
  for (const auto word : words) {
    if (is_row_cell(word)) {
      cells_.emplace_back(word);
      continue;
    }
    if (const auto cell = glued_cell(word, ranks); !cell.empty()) cells_.emplace_back(cell);
    return;
  }
}

bool RowText::resume(Words words, const std::optional<Columns>& columns,
                     const std::vector<LoggedRank>& ranks) {
  const std::size_t whole = first_figure(columns) + 2 * columns.value_or(Columns{}).per_half;
  if (cells_.size() >= whole) return false;
  std::size_t at = 0;
  while (at < std::min(prefix_words_, words.size()) && !is_row_cell(words[at])) ++at;
  if (at == words.size() || !is_row_cell(words[at])) return false;
  spliced_ = spliced_ || cells_.size() < first_figure(columns) + 2;
  take_cells(words.subspan(at), ranks);
  return true;
}

std::size_t RowText::first_figure(const std::optional<Columns>& columns) const {
  const std::size_t at = cells_.size() > 3 && is_redop_cell(cells_[3]) ? 4 : 3;
  if (columns) return columns->root ? at + 1 : at;
  // nccl-tests prints a time without decimals only from five digits on.
  constexpr int kSmallestWholeTime = 10000;
  const bool root =
      at < cells_.size() && parse_integer(cells_[at]).value_or(kSmallestWholeTime) < kSmallestWholeTime;
  return root ? at + 1 : at;
}

std::optional<LoggedRow> RowText::parse(const std::optional<Columns>& columns) const {
  const std::size_t at = first_figure(columns);
  const auto cell = [&](std::size_t index) { return index < cells_.size() ? cells_[index] : std::string(); };
  const auto time = parse_number(cell(at));
  const auto algbw = parse_number(cell(at + 1));
  if (!time || !algbw) return std::nullopt;

  LoggedRow row{.line = line_,
                .size = Bytes(parse_integer(cells_[0]).value_or(0)),
                .count = parse_integer(cells_[1]).value_or(0),
                .type = cells_[2],
                .redop = is_redop_cell(cells_[3]) ? cells_[3] : "",
                .time = Duration::from_us(*time),
                .algbw = Bandwidth::from_gbytes(*algbw),
                .rounding = Bandwidth::from_gbytes(half_last_digit(cell(at + 2))),
                .cpu_time = columns && columns->cpu_time,
                .checked = parse_number(cell(at + 3)).has_value(),
                .wrong_values = parse_integer(cell(at + 3)).value_or(0) > 0};
  if (at > (row.redop.empty() ? 3 : 4)) {
    const auto root = parse_integer(cell(at - 1));
    if (!root || *root < -1 || *root > kMaxGpus) return std::nullopt;
    row.root = static_cast<int>(*root);
  }
  // A log that ends inside busbw has lost digits of it.
  if (const auto busbw = parse_number(cell(at + 2)); busbw && !cell(at + 3).empty()) {
    row.busbw = Bandwidth::from_gbytes(*busbw);
  }
  if (const auto check = cell(at + 3 + columns.value_or(Columns{}).per_half); !check.empty()) {
    row.checked_in_place = check != kUnchecked;
    row.wrong_values = row.wrong_values || (!spliced_ && parse_integer(check) > 0);
  }
  if (spliced_ && !rate_matches_time(row)) return std::nullopt;
  return row;
}

}  // namespace collsim::detail::logs
