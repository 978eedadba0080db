#include "report/formats/text.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"
#include "report/formats/report.hpp"

namespace collsim::detail {
namespace {

std::size_t display_width(const std::string& cell) {
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
  return static_cast<std::size_t>(std::ranges::count_if(cell, starts_character));
}

/// Adds the column to `lines`, of which the first holds the headings.
void append_column(const Heading& heading, const std::vector<Cell>& cells, std::vector<std::string>& lines) {
  std::vector<std::string> texts = {printable(*heading.title)};
  for (const Cell& cell : cells) texts.push_back(printable(cell_text(cell, heading.pattern)));
  std::size_t width = 0;
  for (const std::string& text : texts) width = std::max(width, display_width(text));
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const std::string padding(width - display_width(texts[line]), ' ');
    lines[line] += heading.right_aligned ? padding + texts[line] : texts[line] + padding;
    lines[line] += "  ";
  }
}

std::ptrdiff_t count_minor_notes(const Notes& notes) {
  return std::ranges::count(notes.warnings, true, &Note::minor) +
         std::ranges::count(notes.assumptions, true, &Note::minor);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string line(text);
  std::ranges::replace_if(
      line, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  return line;
}

std::string wrapped(std::string_view text, std::string_view indent) {
  constexpr std::size_t kColumns = 118;
  const std::string plain = printable(text);
  std::string lines;
  std::string line(indent);
  bool is_bare = true;
  for (const std::string_view word : words(plain)) {
    if (!is_bare && line.size() + 1 + word.size() > kColumns) {
      lines += line + '\n';
      line = std::string(indent) + "  ";
      is_bare = true;
    }
    line.append(is_bare ? "" : " ").append(word);
    is_bare = false;
  }
  return lines + line + '\n';
}

bool& verbose_text() {
  thread_local bool verbose = false;
  return verbose;
}

bool is_folded(const Note& note, const Notes& notes) {
  return note.minor && !verbose_text() && count_minor_notes(notes) > 1;
}

std::string assumption_lines(const Notes& notes, std::string_view prefix) {
  std::string lines;
  for (const Note& note : notes.assumptions) {
    if (!is_folded(note, notes)) lines += fmt::format("{}Assumed: {}\n", prefix, printable(note.text));
  }
  if (const std::ptrdiff_t minor = count_minor_notes(notes); minor > 1 && !verbose_text())
    lines += fmt::format("{}{} more notes are unlikely to change the answer; --verbose lists them.\n", prefix,
                         minor);
  return lines;
}

std::string cell_text(const Cell& cell, std::string_view pattern) {
  // Three digits are more than a range's ends have, but no exponent should appear above them.
  const auto end_text = [](double end) {
    return fmt::format(fmt::runtime(end < 100 ? "{:.3g}" : "{:.0f}"), end);
  };
  if (const auto* text = std::get_if<std::string>(&cell.value)) return *text;
  if (const auto* whole = std::get_if<std::int64_t>(&cell.value)) return std::to_string(*whole);
  if (const auto* real = std::get_if<double>(&cell.value))
    return fmt::format(fmt::runtime(pattern), pattern.ends_with('%') ? 100 * *real : *real);
  if (const auto* flag = std::get_if<bool>(&cell.value)) return *flag ? "yes" : "no";
  if (const auto* range = std::get_if<CellRange>(&cell.value))
    return end_text(range->lower) + " to " + end_text(range->upper);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&cell.value)) return join(*texts);
  return std::holds_alternative<Cell::LeftOut>(cell.value) ? "-" : "";
}

std::string aligned_text(const Table& table, std::string_view indent) {
  std::vector<std::string> lines(table.rows + 1, std::string(indent));
  bool titled = false;
  for (const Column& column : table.columns) {
    if (!column.heading || !column.heading->title) continue;
    append_column(*column.heading, column.cells, lines);
    titled = titled || !column.heading->title->empty();
  }
  if (!titled) lines.erase(lines.begin());
  std::string text;
  for (std::string& line : lines) text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  return text;
}

std::string write_table(const Report& report) { return report.text(); }

}  // namespace collsim::detail
