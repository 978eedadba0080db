// What a log says that NCCL planned, to hold collsim's plan against.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

namespace collsim::detail {

/// A "Pattern" line and its channels.
struct LoggedGraph {
  int channels = 0;
  Bandwidth speed_intra;
  Bandwidth speed_inter;
  /// "NVL", "PIX" and so on.
  std::string type_intra;
  std::string type_inter;
  /// Per channel: "gpu0", "gpu1", ... Empty unless the log has all channels whole.
  std::vector<std::vector<std::string>> gpus;
};

struct LoggedPlan {
  /// "job.log:12": where the tree starts.
  std::string place;
  /// 0 if there is no log.
  int ranks = 0;
  std::optional<LoggedGraph> ring;
  std::optional<LoggedGraph> tree;
  std::optional<LoggedGraph> nvls;
  std::optional<int> coll_channels;
};

}  // namespace collsim::detail
