// Pieces of a page. Whatever is passed as text is escaped; only parameters named `html` are not.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/notes.hpp"
#include "report/formats/table.hpp"

namespace collsim::detail::html {

std::string escaped(std::string_view text);
std::string element(std::string_view tag, std::string_view text, std::string_view css_class = "");
std::string list(const std::vector<std::string>& texts);
/// The columns that have a title for the page. Empty without rows.
std::string table(const Table& table);
/// Empty if `html` is.
std::string section(std::string_view heading, const std::string& html);
std::string note_sections(const Notes& notes);
std::string page(std::string_view title, const std::string& html);

}  // namespace collsim::detail::html
