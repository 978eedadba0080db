// The sentences of a comparison.
#pragma once

#include "analysis/compare/failures.hpp"
#include "analysis/compare/suspects.hpp"
#include "analysis/predictor.hpp"

namespace collsim::detail {

/// How many runs had each verdict, and whether they scatter, beat the prediction or used sockets.
void describe_runs(bool short_of_design, Comparison& result);
/// Adds its hosts to those to pull. The first few also get a sentence.
void describe_suspect(const SlowRuns& slow_runs, Comparison& result);
/// For hosts that are slow through the switches above them, which it adds to the suspect ones.
void describe_leaf(const SlowRuns& slow_runs, const CabledHosts& cabled, Comparison& result);
void describe_common_runs(const SlowRuns& slow_runs, const Suspects& suspects, Comparison& result);
/// Groups, slow pairs and runs that were slow once. The first two get a cause, which needs no simulation.
void describe_paths(const CabledHosts& cabled, const Suspects& suspects, Comparison& result);
void describe_failures(const std::vector<FailedHost>& failed, const Suspects& suspects, Comparison& result);
/// What a known defect of NCCL costs runs whose prediction includes it.
void describe_release_defects(Comparison& result, Predictor& predictor);

/// Keeps one entry per host.
void pull_host(const std::string& host, const std::string& reason, Comparison& result);

}  // namespace collsim::detail
