// A study's variants as people speak of them.
#pragma once

#include <string>
#include <vector>

#include "analysis/study/study.hpp"

namespace collsim::detail {

/// Variants whose every measure is within this share of another's are equal.
inline constexpr double kEqualSpeeds = 0.01;

bool are_equally_fast(const std::vector<StudyRow::Result>& one, const std::vector<StudyRow::Result>& other);
/// The switches have SHARP, and no measure uses it.
bool leaves_sharp_unused(const StudyRow& row);

struct EqualDesigns {
  /// The first of its equal variants, and so the cheapest.
  const StudyRow* row = nullptr;
  /// The others.
  int equals = 0;
};

/// The first `most` in the order of the ranking, without the variants that cannot run.
std::vector<EqualDesigns> distinct_designs(const StudyResult& result, std::size_t most);

/// The setting's text, or "unused" for SHARP that is on and that no measure used.
std::string shown_setting(const StudyRow& row, const StudySetting& setting);

/// A noun phrase for the NICs and each other setting, such as "2 NICs of 200 Gb/s beside GPUs 0-1" or
/// "adaptive routing".
std::vector<std::string> design_phrases(const Study& study, const StudyRow& row);
/// All of them in one.
std::string design_in_words(const Study& study, const StudyRow& row);

}  // namespace collsim::detail
