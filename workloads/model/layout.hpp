// A model's parallel sizes on a system, and the groups of ranks that follow from them.
#pragma once

#include <vector>

#include "workloads/step.hpp"

namespace collsim::detail {

/// Dp reduces the gradients of all but experts, over cp, ep and dp. ExpertDp reduces the experts'.
enum class ModelGroup { Tp, Cp, Ep, Dp, Pp, ExpertDp };

int size_of(ModelGroup group, const Layout& layout);

/// Throws Error, with the cause, unless the layout fills the system and divides the model and the batch.
Layout fit_layout(const Scenario& scenario, const Workload& workload, const Training& training, Notes& notes);

/// One per ModelGroup.
std::vector<RankGroup> model_groups(const Workload& workload, const Transformer& model, const Layout& layout);

}  // namespace collsim::detail
