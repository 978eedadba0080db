// A model's step as a graph: per pipeline stage, a stream that computes, and one for each group whose calls
// can run beside it.
#pragma once

#include "workloads/model/pipeline.hpp"

namespace collsim::detail {

struct ModelGraph {
  StepGraph graph;
  /// Their groups are ModelGroups.
  std::vector<StepCalls::Op> ops;
  /// Per stage.
  std::vector<ComputeWork> work;
  std::vector<ComputeTimes> times;
};

/// `slowdowns` stretch the compute of each stage. Throws Error for a call above the largest size.
ModelGraph model_graph(const Pipeline& pipeline, const ComputeModel& compute,
                       const std::vector<double>& slowdowns);

}  // namespace collsim::detail
