#include "report/commands/study_advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/study/designs.hpp"
#include "analysis/study/measuring.hpp"
#include "core/text.hpp"
#include "report/commands/study_figure.hpp"
#include "report/formats/html/chart.hpp"

namespace collsim::detail {
namespace {

std::string faster_text(double gain) {
  return gain < 1 ? fmt::format("{:.0f}% faster", 100 * gain) : fmt::format("{:.1f} times as fast", 1 + gain);
}

std::string sureness_text(const Gain& gain) {
  const double least = std::round(100 * gain.least());
  if (least > 0) return fmt::format("nine in ten clusters would gain at least {:.0f}%", least);
  return fmt::format("about {:.0f}% of clusters would gain, and the unluckiest tenth would {}",
                     5 * std::floor(20 * gain.chance()),
                     least == 0 ? "gain nothing" : fmt::format("lose {:.0f}% or more", -least));
}

class StudyAdvisor {
 public:
  StudyAdvisor(const Study& study, const StudyResult& result)
      : study_(study), result_(result), best_(result.rows.front()) {}

  [[nodiscard]] StudyAdvice advice() const {
    StudyAdvice advice{headline(),
                       {against_less(), against_more(), on_requirements(), on_mirrors(), on_tuning()},
                       assignments(best_.tuning)};
    std::erase(advice.reasons, "");
    return advice;
  }

 private:
  [[nodiscard]] const StudyRow::Result& leading(const StudyRow& row) const {
    return row.results[study_.objective];
  }

  /// The fastest in a measure among the other designs that run and are `wanted`; null if there is none.
  [[nodiscard]] const StudyRow* fastest(std::size_t measure, const auto& wanted) const {
    const StudyRow* found = nullptr;
    for (const StudyRow& row : result_.rows) {
      if (&row == &best_ || row.results.empty() || !wanted(row)) continue;
      if (found == nullptr ||
          row.results[measure].speed() > found->results[measure].speed() * (1 + kEqualSpeeds))
        found = &row;
    }
    return found;
  }

  /// By what sets it apart from the recommended one.
  [[nodiscard]] std::string other_design(const StudyRow& row) const {
    const std::vector<std::string> shared = design_phrases(study_, best_);
    std::vector<std::string> own = design_phrases(study_, row);
    std::erase_if(own, [&](const std::string& phrase) { return std::ranges::count(shared, phrase) > 0; });
    return own.empty() ? "other slots" : in_words(own, std::ssize(own));
  }

  [[nodiscard]] std::string price_difference(const StudyRow& row) const {
    return html::grouped_number(std::round(std::abs(row.cost - best_.cost)));
  }

  [[nodiscard]] std::string headline() const {
    const StudyFigure figure = study_figure(leading(best_));
    const std::string cost =
        best_.cost > 0 ? fmt::format(", at a cost of {} for {} nodes",
                                     html::grouped_number(best_.cluster_cost()), best_.scenario->nodes)
                       : "";
    return fmt::format(
        "{} {}: {} {} in {}{}.",
        best_.status == StudyRow::Status::Ok ? "Choose" : "No design meets the requirements. The first has",
        design_in_words(study_, best_), figure.value_text(), figure.unit,
        measure_subject(study_.measures[study_.objective], leading(best_)), cost);
  }

  [[nodiscard]] std::string against_less() const {
    const StudyRow* less =
        fastest(study_.objective, [&](const StudyRow& row) { return row.cost < best_.cost; });
    const bool saves = less != nullptr;
    if (!saves) {
      less = fastest(study_.objective, [&](const StudyRow& row) {
        return row.cost == best_.cost &&
               leading(row).speed() * (1 + result_.tolerance) < leading(best_).speed();
      });
    }
    if (less == nullptr) return "";
    const Gain gain = gain_between(leading(*less), leading(best_));
    if (gain.expected <= result_.tolerance) {
      return fmt::format("A design with {} would save {} a node, but {}.", other_design(*less),
                         price_difference(*less),
                         less->reason.empty() ? "is behind the fastest by more than a tie" : less->reason);
    }
    return fmt::format("That is {} {} with {}{}; {}.", faster_text(gain.expected),
                       gain.expected < 1 ? "than" : "as", other_design(*less),
                       saves ? fmt::format(", for {} a node", price_difference(*less)) : "",
                       sureness_text(gain));
  }

  /// The largest gain in any measure that money could buy.
  [[nodiscard]] std::string against_more() const {
    std::string text;
    double largest = kEqualSpeeds;
    for (std::size_t at = 0; at < study_.measures.size(); ++at) {
      const StudyRow* more = fastest(at, [&](const StudyRow& row) { return row.cost > best_.cost; });
      const double gain = more == nullptr ? 0 : gain_between(best_.results[at], more->results[at]).expected;
      if (gain <= largest) continue;
      largest = gain;
      text = fmt::format("For {} more a node, {} would be {}{} in {}{}.", price_difference(*more),
                         "a design with " + other_design(*more), gain <= result_.tolerance ? "only " : "",
                         faster_text(gain), measure_subject(study_.measures[at], more->results[at]),
                         more->reason.empty() ? "" : ", but " + more->reason);
    }
    return text;
  }

  [[nodiscard]] std::string on_requirements() const {
    if (best_.status != StudyRow::Status::Ok) return "It falls short: " + best_.reason + ".";
    std::vector<StudyRow::Result> slowest = best_.results;
    for (StudyRow::Result& result : slowest) {
      result.row.busbw = result.row.busbw_at(result.row.interval.upper);
      result.row.time = result.row.interval.upper;
    }
    const std::vector<std::string> missed = missed_requirements(study_, slowest);
    if (missed.empty()) return "";
    return fmt::format("It may miss a requirement: at the slow end of its interval, {}.", in_words(missed));
  }

  [[nodiscard]] std::string on_tuning() const {
    if (best_.tuning.empty()) return "";
    std::vector<std::string> figures;
    for (std::size_t at = 0; at < study_.measures.size(); ++at) {
      if (are_equally_fast({best_.results[at]}, {best_.untuned[at]}) && at != study_.objective) continue;
      const StudyFigure figure = study_figure(best_.untuned[at]);
      figures.push_back(fmt::format("{} {}{}", figure.value_text(), figure.unit,
                                    study_.measures.size() > 1 ? " in " + study_.measures[at].name : ""));
    }
    return fmt::format("With NCCL's defaults it gives {}, so put these lines into nccl.conf:",
                       in_words(figures));
  }

  [[nodiscard]] std::string on_mirrors() const {
    const double loss = 1 - best_.slowest_mirror.value_or(1);
    if (loss <= result_.tolerance) return "";
    return fmt::format("Use these very slots: some of their mirror images are {:.0f}% slower.", 100 * loss);
  }

  const Study& study_;
  const StudyResult& result_;
  const StudyRow& best_;
};

}  // namespace

StudyAdvice study_advice(const Study& study, const StudyResult& result) {
  const StudyRow& first = result.rows.front();
  if (first.results.empty()) return {"No design can run.", {first.reason}};
  return StudyAdvisor(study, result).advice();
}

Table choice_table(const Study& study, const AxisChoices& axis) {
  const auto right = [](const std::string& title) { return Heading::right(title).and_page(title); };
  TableBuilder table(axis.choices);
  table.add({"choice"}, Heading::left(axis.axis).and_page(axis.axis), &AxisChoice::choice)
      .add({"design"}, [&](const AxisChoice& each) { return design_in_words(study, *each.best); })
      .add({"cost"}, [](const AxisChoice& each) { return each.best->cost; });
  for (std::size_t at = 0; at < study.measures.size(); ++at) {
    const StudyRow::Result* any = nullptr;
    for (const AxisChoice& each : axis.choices)
      any = each.best->results.empty() ? any : &each.best->results[at];
    table.add(right(fmt::format("{} {}", study.measures[at].name, study_unit(study.measures[at], any))),
              [at](const AxisChoice& each) {
                return each.best->results.empty() ? "-" : study_figure(each.best->results[at]).value_text();
              });
  }
  table.add({"gain"}, &AxisChoice::gain)
      .add(right(study.measures.size() > 1 ? "gain in " + study.measures[study.objective].name : "gain"),
           [](const AxisChoice& each) {
             return each.gain ? fmt::format("{:+}%", std::lround(100 * *each.gain)) : "";
           })
      .add({"added_cost"}, &AxisChoice::added_cost);
  if (std::ranges::any_of(axis.choices,
                          [](const AxisChoice& each) { return each.added_cost.value_or(0) != 0; })) {
    table.add(right("added cost a node"), [](const AxisChoice& each) {
      return each.added_cost ? html::grouped_number(std::round(*each.added_cost)) : "";
    });
  }
  return table.add({"against"}, Heading::left("over").and_page("over"), &AxisChoice::against)
      .add({"remark"}, Heading::left().and_page(""), &AxisChoice::remark)
      .finish();
}

}  // namespace collsim::detail
