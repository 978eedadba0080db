// Finds the variables at which a design is ranked.
#pragma once

#include "analysis/study/study.hpp"

namespace collsim::detail {

struct TuningSearch {
  /// Beside the hints: nothing, the variables that the load points to, or all of them and their pairs.
  enum class Reach { Hints, Likely, All };
  Reach reach = Reach::Likely;
  /// Whole sets of variables to try, the plainest first. Their gain need not hold, since each has been found
  /// for a design that this one can become.
  std::vector<Variables> hints = {};
  /// A mirror image that has been tuned. If its variables make the row as fast, no others are tried.
  const StudyRow* mirror = nullptr;
};

/// Gives a row its tuning and its results, or the reason why it cannot run. The fast engine searches, and
/// that of the options times the outcome. Variables that the study or its base sets stay as they are.
void tune_study_row(const Study& study, const Options& options, const TuningSearch& search, StudyRow& row);

}  // namespace collsim::detail
