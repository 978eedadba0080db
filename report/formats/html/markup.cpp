#include "report/formats/html/markup.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail::html {
namespace {

constexpr std::string_view kPageStyle = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.4em } h2 { font-size: 1.1em; margin-top: 1.8em; border-bottom: 1px solid #d5dae1 }
h1.healthy { color: #17663a } h1.degraded { color: #b3261e } h1.inconclusive { color: #7a5a00 }
table { border-collapse: collapse } table + table { margin-top: 1.5em }
th { text-align: left } td { vertical-align: top; border-top: 1px solid #e6e9ee }
th, td { padding: .25em 1.2em .25em 0 } th, td:not(:last-child) { overflow-wrap: normal }
figure { margin: 1em 0 } figcaption, .aside { color: #566070; font-size: .9em }
.topology { overflow-x: auto } .topology svg { max-width: 100%; height: auto }
.side { display: grid; grid-template-columns: repeat(auto-fit, minmax(480px, 1fr)); gap: 1em }
.topology .edge text { paint-order: stroke; stroke: #fff; stroke-width: 3px }
.chart { width: 100%; max-width: 720px; font-size: 12px } .key { margin-right: 1.2em; white-space: nowrap }
.key i { display: inline-block; width: 1.6em; height: .35em; margin: 0 .4em .2em 0 } .key i.box { width: 1em; height: 1em; margin-bottom: -.15em }
.map { max-width: 100%; height: auto } .map text { dominant-baseline: central }
.map .figure { text-anchor: middle; font-size: 11px; pointer-events: none } .map .pulled { fill: #b3261e; font-weight: bold }
)";

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    switch (letter) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += letter;
    }
  }
  return result;
}

std::string element(std::string_view tag, std::string_view text, std::string_view css_class) {
  const std::string attribute = css_class.empty() ? "" : fmt::format(" class=\"{}\"", escaped(css_class));
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, escaped(text));
}

std::string list(const std::vector<std::string>& texts) {
  std::string items;
  for (const std::string& text : texts) items += element("li", text) + '\n';
  return items.empty() ? "" : "<ul>\n" + items + "</ul>\n";
}

std::string table(const Table& table) {
  if (table.rows == 0) return "";
  std::vector<std::string> lines(table.rows + 1, "<tr>");
  for (const Column& column : table.columns) {
    if (!column.heading || !column.heading->page_title) continue;
    lines[0] += element("th", *column.heading->page_title);
    for (std::size_t row = 0; row < table.rows; ++row)
      lines[row + 1] += element("td", cell_text(column.cells[row], column.heading->pattern));
  }
  return fmt::format("<table>\n{}</tr>\n</table>\n", join(lines, "</tr>\n"));
}

std::string section(std::string_view heading, const std::string& html) {
  return html.empty() ? "" : fmt::format("<section>\n{}\n{}</section>\n", element("h2", heading), html);
}

std::string note_sections(const Notes& notes) {
  return section("Warnings", list(texts_of(notes.warnings))) +
         section("Assumptions", list(texts_of(notes.assumptions)));
}

std::string page(std::string_view title, const std::string& html) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
{}
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                     element("title", title), kPageStyle, html);
}

}  // namespace collsim::detail::html
