#pragma once

#include <vector>

#include "analysis/study/study.hpp"

namespace collsim::detail {

/// The fraction within which designs tie, so that the cheaper wins: the study's own, or a gain too small to
/// pay for.
double tie_tolerance(const Study& study);

/// Sets each row's status, reason and rank, and returns the rows' indices, best first. Rows that are not
/// examined pass a requirement that they miss by less than the fraction `benefit_of_doubt`.
std::vector<std::size_t> rank_study_rows(const Study& study, std::vector<StudyRow>& rows,
                                         double benefit_of_doubt = 0);

}  // namespace collsim::detail
