#include "report/formats/html/graphviz.hpp"

#include "core/error.hpp"
#include "core/process.hpp"
#include "report/formats/html/markup.hpp"

namespace collsim::detail::html {

std::string graphviz_svg(const std::string& dot) {
  // Side by side, a node's devices would be too small to read on a page.
  FinishedProcess drawn = run_process({"dot", "-Tsvg", "-Grankdir=LR"}, dot);
  if (drawn.exit_code != 0) throw Error("Graphviz's `dot` could not be run; install the package graphviz");
  return drawn.output.erase(0, drawn.output.find("<svg"));
}

std::string drawing(const std::string& dot, const std::string& caption_html, Notes& notes) {
  try {
    return "<figure>\n<div class=\"topology\">" + graphviz_svg(dot) + "</div>\n<figcaption>" + caption_html +
           "</figcaption>\n</figure>\n";
  } catch (const Error& error) {
    const std::string text = std::string("the report lacks the drawing of the topology: ") + error.what();
    notes.warn("figure-missing", text);
    return element("p", text, "aside");
  }
}

}  // namespace collsim::detail::html
