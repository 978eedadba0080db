// What aws-ofi-nccl, through which NCCL uses EFA, changes for it.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "spec/node.hpp"

namespace collsim::detail {

struct AwsPlugin {
  /// Declared to NCCL's time model.
  Duration latency;
  /// Set unless the user has.
  std::vector<std::pair<std::string, std::string>> variables;
  /// The instance type, as data/aws-tuner.json names it. Empty where the tuner leaves everything to NCCL.
  std::string_view tuned_instance;
};

/// The plugin goes by the instance type, which the GPU and the CPU give away.
AwsPlugin aws_plugin_on(const NodeSpec& node);

}  // namespace collsim::detail
