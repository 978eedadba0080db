// A model's parallel sizes on a system, and the groups of ranks that follow from them.
#pragma once

#include <array>
#include <vector>

#include "workloads/step.hpp"

namespace collsim::detail {

/// Dp reduces the gradients of all but experts, and ExpertDp the experts'. Where the sharding stops short,
/// they span one copy of the weights, and the two kinds of replicas join the copies.
enum class ModelGroup { Tp, Cp, Ep, Dp, Pp, ExpertDp, ExpertTp, Replicas, ExpertReplicas };
inline constexpr std::array kModelGroupNames = {"tp",  "cp",  "ep",          "dp",          "pp",
                                                "edp", "etp", "dp-replicas", "edp-replicas"};

int size_of(ModelGroup group, const Layout& layout);

/// Throws Error, with the cause, unless the layout fills the system and divides the model and the batch.
Layout fit_layout(const Scenario& scenario, const Workload& workload, const Training& training);

/// One per ModelGroup.
std::vector<RankGroup> model_groups(const Workload& workload, const Transformer& model, const Layout& layout);

}  // namespace collsim::detail
