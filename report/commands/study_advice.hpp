// What a study recommends, and why, for the terminal, JSON and the page alike.
#pragma once

#include <string>
#include <vector>

#include "analysis/study/choices.hpp"
#include "report/formats/table.hpp"

namespace collsim::detail {

struct StudyAdvice {
  std::string headline;
  /// What it gains over the next best and how surely, what spending more would buy, and what to mind.
  std::vector<std::string> reasons;
  /// The recommended design's lines for nccl.conf.
  std::vector<std::string> nccl_conf;
};

StudyAdvice study_advice(const Study& study, const StudyResult& result);

Table choice_table(const Study& study, const AxisChoices& axis);

}  // namespace collsim::detail
