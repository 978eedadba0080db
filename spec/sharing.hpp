// Jobs that run on one cluster at the same time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "spec/scenario.hpp"

namespace collsim::detail {

/// An RDMA write between the first NICs of two hosts.
struct PlainFlow {
  std::string from;
  std::string to;
  Bytes size;
};

/// A job of NCCL on `hosts`, which repeats one operation of `size`, or else plain flows.
struct SharingJob {
  std::string name;
  std::optional<Job> job = {};
  /// In rank order.
  std::vector<std::string> hosts = {};
  Bytes size = {};
  std::vector<PlainFlow> flows = {};
  /// Each flow begins again when it ends.
  bool repeat = false;

  /// `hosts`, or the ends of its flows, each once.
  [[nodiscard]] std::vector<std::string> used_hosts() const;
};

/// The hosts that jobs may name: those of a given fabric, or else the scenario's, or else node0, node1 and so
/// on.
std::vector<std::string> hosts_to_share(const Scenario& scenario);

}  // namespace collsim::detail
