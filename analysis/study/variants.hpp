#pragma once

#include <functional>
#include <vector>

#include "analysis/study/study.hpp"

namespace collsim::detail {

struct StudyVariants {
  /// One for every distinct combination of the axes, with its settings, cost and scenario but no results. One
  /// that is not a valid scenario has failed.
  std::vector<StudyRow> rows;
  /// For each, the first row that is its mirror image. That is itself unless the study lists them all.
  std::vector<std::size_t> originals;
  /// Up to so many of the other placements that a row stands for. It refers to the study.
  std::function<std::vector<StudyRow>(std::size_t row, std::size_t most)> mirror_images;
};

/// Throws Error if the space is above the limits, or if no variant is valid.
StudyVariants study_variants(const Study& study, int threads);

}  // namespace collsim::detail
