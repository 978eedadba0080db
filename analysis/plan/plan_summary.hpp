// What `plan` shows: the channels that NCCL builds for a job, and what it picks at each size.
#pragma once

#include <vector>

#include "planner/channels/graph_view.hpp"
#include "planner/choice.hpp"
#include "planner/plan.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

struct PlanSummary {
  struct SizedChoice {
    Bytes size;
    Choice choice;
  };

  Collective collective = Collective::AllReduce;
  /// More than one under NCCL_TESTS_SPLIT; all else is about the first.
  int communicators = 1;
  Plan plan;
  std::vector<DomainKind> domain_kinds;
  std::vector<SizedChoice> choices;
  std::vector<RuledOut> ruled_out;
  Notes notes;
};

PlanSummary summarize_plan(const Scenario& scenario, const Options& options = {});

}  // namespace collsim::detail
