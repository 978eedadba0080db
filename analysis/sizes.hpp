// The sizes that nccl-tests would run.
#pragma once

#include <optional>
#include <vector>

#include "spec/scenario.hpp"

namespace collsim::detail {

struct SweepSizes {
  /// As in the size column. Small ones may round to zero, and so repeat.
  std::vector<Bytes> sizes;
  /// The limit in nccl-tests' line "Reducing maxBytes to N", where GPU memory cut the range short.
  std::optional<Bytes> reduced_max_size;
};

/// The job's sizes for a communicator of `ranks`. A range is limited and rounded; a list is taken exactly.
/// Throws Error for a range that never ends or has more than kMaxSweepSizes sizes.
SweepSizes sweep_sizes(const Scenario& scenario, int ranks);

/// For a command that takes one size: 1 GiB, or the nearest within the job's range; or the most of its
/// tokens.
Bytes telling_size(const Scenario& scenario, int ranks, Notes& notes);

/// What the size column shows when nccl-tests is asked for `size`.
Bytes rounded_size(Bytes size, Collective collective, int ranks, const DataType& dtype);

/// The largest size whose buffers nccl-tests fits into GPU memory.
Bytes memory_limit(const Scenario& scenario);

}  // namespace collsim::detail
