// Where the time of one operation goes, from the bytes that its transfers put on each link.
#pragma once

#include <string>
#include <vector>

#include "models/link_info.hpp"

namespace collsim {

struct LinkLoad {
  LinkInfo link;
  Bytes carried;
  /// The share of the operation's time that the link needs for these bytes.
  double utilization = 0;
  /// The connections that cross it, such as "gpu0 -> node 1 gpu1 via mlx5_0": a few, for the busiest links.
  std::vector<std::string> users;
  int user_count = 0;
};

struct Bottleneck {
  ResourceKind kind = ResourceKind::Latency;
  std::string where;
  /// -1 in the fabric, or where no node stands out.
  int node = -1;
  /// As in LinkInfo; for thread blocks and a proxy, their GPU.
  std::string device = {};
};

struct Accounting {
  /// The largest of the three: the busiest link, the busiest thread block, or launch and hop latency.
  Bottleneck bottleneck;
  /// Busiest first: every used link of node 0 and of the bottleneck's node, and the busiest few elsewhere.
  std::vector<LinkLoad> links;
  /// The share of the time that the busiest thread block spends moving data.
  double block_utilization = 0;
  /// The share of the time that would remain if links and thread blocks were infinitely fast.
  double latency_share = 0;
  /// Whether the host cannot launch operations as fast as the GPUs finish them.
  bool launch_bound = false;
};

}  // namespace collsim
