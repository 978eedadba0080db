#include "report/commands/study_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "analysis/fabric/summary.hpp"
#include "analysis/study/bill.hpp"
#include "analysis/study/designs.hpp"
#include "core/quantities.hpp"
#include "core/text.hpp"
#include "report/commands/study_advice.hpp"
#include "report/commands/study_figure.hpp"
#include "report/export/dot.hpp"
#include "report/export/fabric_dot.hpp"
#include "report/formats/html/chart.hpp"
#include "report/formats/html/graphviz.hpp"
#include "report/formats/html/markup.hpp"
#include "report/formats/html/scatter.hpp"
#include "report/formats/text.hpp"

namespace collsim::detail {
namespace {

constexpr std::size_t kMostDesignsListed = 30;
constexpr std::size_t kMostDesignsPlotted = 200;
constexpr std::size_t kMostNodesDrawn = 3;

class StudyPage {
 public:
  StudyPage(const Study& study, const StudyResult& result, Notes& notes)
      : study_(study),
        result_(result),
        notes_(notes),
        designs_(distinct_designs(result, kMostDesignsPlotted)) {}

  std::string html() {
    const auto [headline, reasons, nccl_conf] = study_advice(study_, result_);
    std::string body = html::element("h1", headline) + html::element("p", join(reasons, " "));
    if (designs_.empty()) return html::page(headline, body);
    if (!nccl_conf.empty()) body += html::element("pre", join(nccl_conf, "\n"));
    body +=
        html::element("p",
                      "Simulated by collsim, not measured. Four in five healthy clusters of a design should "
                      "lie inside its interval.",
                      "aside");
    body += html::section("What each choice buys", choice_tables());
    body += html::section(is_priced() ? "Cost against speed" : "Speed", chart());
    body += html::section("The designs", design_table());
    body += html::section("Bill of materials for design 1", bill());
    body += html::section("Inside a node", node_drawings());
    body += html::section("The fabric of design 1", fabric_drawing());
    return html::page(headline, body + html::note_sections(notes_));
  }

 private:
  [[nodiscard]] bool is_priced() const {
    return std::ranges::any_of(designs_, [](const EqualDesigns& design) { return design.row->cost > 0; });
  }
  [[nodiscard]] std::string words(const EqualDesigns& design) const {
    return design_in_words(study_, *design.row);
  }
  [[nodiscard]] const StudyRow::Result& objective(const EqualDesigns& design) const {
    return design.row->results[study_.objective];
  }

  [[nodiscard]] std::string subject(std::size_t measure) const {
    return measure_subject(study_.measures[measure], designs_.front().row->results[measure]);
  }

  [[nodiscard]] std::string choice_tables() const {
    std::string tables;
    for (const AxisChoices& axis : choices_by_axis(study_, result_))
      tables += html::table(choice_table(study_, axis));
    return tables.empty()
               ? ""
               : html::element("p", "Each choice is shown with the others at their best.", "aside") + tables;
  }

  [[nodiscard]] std::string chart() const {
    std::vector<html::ScatterPoint> points;
    for (const EqualDesigns& design : designs_) {
      const StudyFigure figure = study_figure(objective(design));
      const std::size_t number = points.size() + 1;
      const bool meets = design.row->status == StudyRow::Status::Ok;
      points.push_back({is_priced() ? design.row->cluster_cost() : static_cast<double>(number), figure.value,
                        figure.interval.lower, figure.interval.upper,
                        number <= kMostDesignsListed ? std::to_string(number) : "", words(design),
                        meets ? (number == 1 ? "#17663a" : "#1f5fbf") : "#98a1ae"});
    }
    return html::scatter_figure(
        points, is_priced() ? "cost of the cluster" : "design",
        fmt::format("{}, {}", subject(study_.objective), study_figure(objective(designs_.front())).unit),
        "Each dot is a design, and its line the 80% interval. Green is the recommendation; grey misses a "
        "requirement. Designs share most of their error, so one can beat another although their lines "
        "overlap.");
  }

  [[nodiscard]] std::string design_table() const {
    const std::span listed(designs_.data(), std::min(designs_.size(), kMostDesignsListed));
    TableBuilder table(listed);
    table.add(Heading::page(""), [&](const EqualDesigns& design) { return &design - designs_.data() + 1; })
        .add(Heading::page("Design"), [&](const EqualDesigns& design) { return words(design); });
    if (is_priced())
      table.add(Heading::page("Cost"),
                [](const EqualDesigns& each) { return html::grouped_number(each.row->cluster_cost()); });
    for (std::size_t at = 0; at < study_.measures.size(); ++at) {
      const auto figure = [at](const EqualDesigns& design) { return study_figure(design.row->results[at]); };
      table.add(Heading::page(fmt::format("{}, {}", subject(at), figure(listed.front()).unit)),
                [&](const EqualDesigns& design) {
                  return fmt::format("{} ({})", figure(design).value_text(),
                                     cell_text(figure(design).interval));
                });
    }
    table.add(Heading::page("Remark"), [&](const EqualDesigns& design) { return remark_on(design); });
    const auto failed = std::ranges::count(result_.rows, StudyRow::Status::Failed, &StudyRow::status);
    return html::table(table.finish()) +
           html::element(
               "p",
               fmt::format("{} variants were tried{}. Those within {:g}% in every measure share a row, "
                           "which shows the cheapest. Brackets hold the 80% interval.",
                           result_.rows.size(),
                           failed > 0 ? fmt::format(", of which {} cannot run", failed) : "",
                           100 * kEqualSpeeds),
               "aside");
  }

  [[nodiscard]] std::string remark_on(const EqualDesigns& design) const {
    std::vector<std::string> remarks;
    if (!design.row->reason.empty()) remarks.push_back(design.row->reason);
    if (&design != designs_.data() && design.row->rank > 0 && design.row->rank == designs_.front().row->rank)
      remarks.emplace_back("ties with design 1");
    if (const StudyRow& row = *design.row; !row.tuning.empty()) {
      remarks.push_back(fmt::format("with {}, and {} without", join(assignments(row.tuning), " "),
                                    study_figure(row.untuned[study_.objective]).value_text()));
    }
    if (design.equals > 0) remarks.push_back(fmt::format("{} more like it", design.equals));
    return join(remarks, "; ");
  }

  [[nodiscard]] std::string bill() const {
    const StudyRow& row = *designs_.front().row;
    Notes of_parts;
    const std::vector<BillLine> lines = bill_of(study_, row, of_parts);
    if (lines.empty()) return "";
    Table table =
        TableBuilder(lines)
            .add(Heading::page("Item"), &BillLine::item)
            .add(Heading::page("Count"),
                 [](const BillLine& line) { return html::grouped_number(static_cast<double>(line.count)); })
            .add(Heading::page("Each"),
                 [](const BillLine& line) {
                   return line.price ? html::grouped_number(*line.price) : "no price";
                 })
            .add(Heading::page("Together"),
                 [](const BillLine& line) { return line.price ? html::grouped_number(line.total()) : ""; })
            .finish();
    table.add_row(
        {fmt::format("All {} nodes", row.scenario->nodes), "", "", html::grouped_number(total_of(lines))});
    const bool is_whole =
        std::ranges::all_of(lines, [](const BillLine& line) { return line.price.has_value(); });
    return html::table(table) + html::list(texts_of(of_parts.warnings)) +
           html::list(texts_of(of_parts.assumptions)) +
           html::element(
               "p",
               fmt::format("Prices are the study's, and the costs on its axes count once per node.{}",
                           is_whole ? "" : " What has no price is in no total: add it under \"prices\"."),
               "aside");
  }

  std::string node_drawings() {
    std::string figures;
    std::vector<const NodeSpec*> drawn;
    for (const EqualDesigns& design : designs_) {
      const Scenario& scenario = *design.row->scenario;
      if (drawn.size() == kMostNodesDrawn) break;
      if (std::ranges::any_of(drawn, [&](const NodeSpec* node) { return *node == scenario.node; })) continue;
      drawn.push_back(&scenario.node);
      figures += html::drawing(
          scenario_to_dot(scenario),
          html::escaped(fmt::format("Design {}: {}.", &design - designs_.data() + 1, words(design))), notes_);
    }
    return "<div class=\"side\">\n" + figures + "</div>\n";
  }

  std::string fabric_drawing() {
    const Scenario& scenario = *designs_.front().row->scenario;
    if (scenario.nodes == 1 || net_ports(scenario.node).empty()) return "";
    const FabricSummary summary = summarize_fabric(scenario);
    return html::drawing(fabric_to_dot(summary), html::escaped(summary.cabling.description), notes_);
  }

  const Study& study_;
  const StudyResult& result_;
  Notes& notes_;
  std::vector<EqualDesigns> designs_;
};

}  // namespace

std::string study_page(const Study& study, const StudyResult& result, Notes& notes) {
  return StudyPage(study, result, notes).html();
}

}  // namespace collsim::detail
