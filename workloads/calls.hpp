// What a step calls, whether a workload lists it, a model implies it or a trace recorded it.
#pragma once

#include <string>
#include <vector>

#include "spec/scenario.hpp"

namespace collsim::detail {

/// The ranks that an axis of parallelism joins.
struct RankGroup {
  std::string name;
  /// Of equal size. They all run each call at once.
  std::vector<std::vector<Rank>> communicators;
  /// The heads or experts that it splits, which any other size must divide too. 0 if there are none.
  int parts = 0;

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
  };

  int ranks = 0;
  std::vector<RankGroup> groups;
  std::vector<Op> ops;
};

}  // namespace collsim::detail
