// Which GPUs form communicators, and their plans when they must share SHARP.
#pragma once

#include <vector>

#include "predict/system.hpp"

namespace collsim::detail {

/// `job.devices` of every node, split as NCCL_TESTS_SPLIT or NCCL_TESTS_SPLIT_MASK says.
std::vector<Communicator> communicators_of(const Scenario& scenario);
/// The same on these nodes, in rank order.
std::vector<Communicator> communicators_on(const Job& job, const std::vector<int>& nodes);

/// The one thing that plans take from the options.
int sharp_tree_limit(const Cluster& cluster, const Options& options);

/// A plan per communicator, job after job. One that finds a switch's aggregation trees taken is planned
/// without CollNet.
std::vector<Plan> plan_together(const Cluster& cluster, const std::vector<PlacedJob>& jobs,
                                const Options& options);

}  // namespace collsim::detail
