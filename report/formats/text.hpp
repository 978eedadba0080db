// Text for people to read.
#pragma once

#include <string>
#include <string_view>

#include "core/notes.hpp"
#include "report/formats/table.hpp"

namespace collsim::detail {

/// `text` on one line, with blanks for control characters, so that a name from a file cannot drive a
/// terminal.
std::string printable(std::string_view text);

/// `printable` text in lines that fit a terminal. Each starts with `indent`, and later ones a little deeper.
std::string wrapped(std::string_view text, std::string_view indent = "");

/// Whether this thread's text spells out what it would otherwise fold.
bool& verbose_text();

/// Whether text leaves this one of `notes` to the line that counts the minor ones.
bool is_folded(const Note& note, const Notes& notes);

/// A line for each assumption that is not folded: `prefix`, then "Assumed: ...". Then the line for the folded
/// notes.
std::string assumption_lines(const Notes& notes, std::string_view prefix = "");

/// `pattern` is that of a Heading.
std::string cell_text(const Cell& cell, std::string_view pattern = "{}");

/// The headings, unless all are empty, and the rows, in columns as wide as their widest cell. Each line
/// starts with `indent`.
std::string aligned_text(const Table& table, std::string_view indent = "");

}  // namespace collsim::detail
