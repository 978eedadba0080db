// What each choice on an axis buys and costs, with the other axes at their best.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/study/study.hpp"

namespace collsim::detail {

struct AxisChoice {
  std::string choice;
  /// The design that would be chosen among those that have it.
  const StudyRow* best = nullptr;
  /// The fastest of the choices before it, and what this one adds to that in the leading measure and in cost.
  /// The first choice has none.
  std::string against;
  std::optional<double> gain;
  std::optional<double> added_cost;
  /// Why it buys little or nothing, or why it is out of the running.
  std::string remark;
};

struct AxisChoices {
  std::string axis;
  /// The cheapest first, then those that cannot run.
  std::vector<AxisChoice> choices;
};

/// For each axis that has more than one choice. They point into `result`.
std::vector<AxisChoices> choices_by_axis(const Study& study, const StudyResult& result);

}  // namespace collsim::detail
