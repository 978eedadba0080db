// What a step calls, whether a workload lists it, a model implies it or a trace recorded it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "spec/scenario.hpp"
#include "spec/traffic_matrix.hpp"

namespace collsim::detail {

/// The ranks that an axis of parallelism joins.
struct RankGroup {
  std::string name;
  /// Of equal size. They all run each call at once, unless it has `senders`.
  std::vector<std::vector<Rank>> communicators;
  /// The heads or experts that it splits, which any other size must divide too. 0 if there are none.
  int parts = 0;
  /// What sets its size, if it is no axis of the workload.
  std::string size_key;
  /// It spans what the other groups leave, so no key sets its size.
  bool is_remainder = false;

  [[nodiscard]] int size() const { return static_cast<int>(communicators.front().size()); }
};

struct StepCalls {
  struct Op {
    /// May be empty.
    std::string name;
    /// An index into `groups`.
    std::size_t group = 0;
    Collective collective = Collective::AllReduce;
    /// As in nccl-tests' size column.
    Bytes size;
    /// Per step, on the rank that makes the most. A trace's steps may differ, and this is their mean.
    double count = 1;
    /// Of a call whose members send different amounts. A trace has many, so each is made when it is needed.
    std::function<TrafficMatrix()> matrix = {};
    /// With a matrix: the member whose own messages set the call's time. Otherwise all do.
    std::optional<Rank> seen_from = {};
    /// With a matrix: the only communicators that make the call, each at a time of its own.
    std::vector<int> senders = {};
  };

  int ranks = 0;
  std::vector<RankGroup> groups;
  std::vector<Op> ops;
};

}  // namespace collsim::detail
