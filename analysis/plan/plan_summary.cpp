#include "analysis/plan/plan_summary.hpp"

#include "analysis/sizes.hpp"
#include "predict/communicators.hpp"
#include "spec/experts.hpp"

namespace collsim::detail {

PlanSummary summarize_plan(const Scenario& scenario, const Options& options) {
  const Job& job = scenario.job;
  refuse_tokens(job.collective, "NCCL has no plan for it; `explain` shows its paths");
  const std::vector<Communicator> communicators = communicators_of(scenario);
  const std::vector<Plan> plans =
      plan_together(build_cluster(scenario), {{scenario.job, communicators}}, options);
  PlanSummary summary{.collective = job.collective,
                      .communicators = static_cast<int>(communicators.size()),
                      .plan = plans.front(),
                      .notes = scenario.notes};
  const Plan& plan = summary.plan;
  for (const Plan& each : plans) summary.notes.merge(each.notes);
  summary.domain_kinds = domain_kinds(plan);
  for (const Bytes size : sweep_sizes(scenario, plan.size()).sizes) {
    summary.choices.push_back({size, choose(plan, job.collective, size, job.dtype)});
  }
  summary.ruled_out = ruled_out(plan, job.collective, job.dtype);
  return summary;
}

}  // namespace collsim::detail
