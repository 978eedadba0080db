// The sentences of an explanation.
#pragma once

#include "analysis/explain/explain.hpp"
#include "analysis/predictor.hpp"

namespace collsim::detail {

/// A link this busy is as good as full.
inline constexpr double kSaturated = 0.85;

/// What limits the run, what shares it, and why the figure differs from the brochure's.
Notes limit_findings(const Scenario& scenario, const NodeLoad& load, const Parameters& parameters);

/// What NCCL makes of the node: hosts that it splits, NICs that it leaves idle, defects of its release.
Notes plan_findings(const Simulator& simulator, const NodeLoad& load);

/// What the wiring does to the traffic: detours, hops that no ring avoids, a false topology.
Notes path_findings(const Simulator& simulator, const NodeLoad& load);

/// Of a dispatch or a combine: how often a token crosses which links, and which NICs the GPUs post to.
Notes expert_findings(const Simulator& simulator, const NodeLoad& load);

/// What SHARP brings, or why nothing; empty where neither the switches nor the variable offer it.
Notes sharp_findings(const Simulator& simulator, const Explanation& explanation, Predictor& predictor);

}  // namespace collsim::detail
