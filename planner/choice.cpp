#include "planner/choice.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "planner/tuning/aws_tuner.hpp"
#include "planner/tuning/eligibility.hpp"
#include "planner/tuning/estimate.hpp"
#include "planner/tuning/sizing.hpp"
#include "planner/tuning/symmetric.hpp"

namespace collsim {
using namespace detail;

namespace {

Error no_algorithm_left(const Plan& plan, Collective collective, const DataType& dtype) {
  std::vector<std::string> reasons;
  for (const RuledOut& each : ruled_out(plan, collective, dtype)) {
    reasons.push_back(fmt::format("{}: {}", name_of(each.algorithm), each.reason));
  }
  return Error(fmt::format("the settings leave no algorithm for {}, and NCCL would fail ({})",
                           name_of(collective), join(reasons, "; ")));
}

/// A long ring loses too much precision in 8-bit floats, so NCCL takes it last.
Duration ranking_time(const Plan& plan, const Choice& choice, const DataType& dtype) {
  const bool lossy =
      traits_of(choice.algorithm).tuning == Tuning::Ring && plan.size() > 8 && dtype.name.starts_with("f8");
  return choice.nccl_estimate * (lossy ? 1024 : 1);
}

}  // namespace

std::vector<Choice> candidates(const Plan& plan, Collective collective, Bytes size, const DataType& dtype) {
  if (is_point_to_point(collective)) {
    return {size_transfer(plan, has_part_per_rank(collective) ? size / plan.size() : size)};
  }
  const PlanDetail& detail = *plan.detail;
  std::vector<Choice> found = symmetric_candidates(detail, collective, size, dtype);
  if (!found.empty()) return found;
  for (const Algorithm algorithm : kAlgorithms) {
    if (!serves(algorithm, collective) || !hindrance(detail, algorithm, collective, dtype).empty()) continue;
    for (const Protocol protocol : kRatedProtocols) {
      if (!protocol_allowed(detail, algorithm, protocol, collective)) continue;
      Choice& choice = found.emplace_back(size_collective(plan, collective, algorithm, protocol, size));
      if (plan.size() > 1)
        choice.nccl_estimate = nccl_estimate(detail, collective, algorithm, protocol, size);
    }
  }
  if (found.empty()) throw no_algorithm_left(plan, collective, dtype);
  std::ranges::stable_sort(found, {},
                           [&](const Choice& choice) { return ranking_time(plan, choice, dtype); });
  apply_aws_tuner(plan, collective, size, found);
  return found;
}

Choice choose(const Plan& plan, Collective collective, Bytes size, const DataType& dtype) {
  return candidates(plan, collective, size, dtype).front();
}

std::vector<RuledOut> ruled_out(const Plan& plan, Collective collective, const DataType& dtype) {
  std::vector<RuledOut> result;
  if (is_point_to_point(collective)) return result;
  for (const Algorithm algorithm : kAlgorithms) {
    if (!serves(algorithm, collective)) continue;
    std::string reason = hindrance(*plan.detail, algorithm, collective, dtype);
    if (!reason.empty()) result.push_back({algorithm, std::move(reason)});
  }
  return result;
}

}  // namespace collsim
