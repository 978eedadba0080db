// What a tuner plugin makes NCCL pick.
#pragma once

#include "planner/choice.hpp"

namespace collsim::detail {

struct TunerRow {
  Algorithm algorithm = Algorithm::Ring;
  Protocol protocol = Protocol::Simple;
  /// 0 leaves the number to NCCL.
  int channels = 0;

  bool operator==(const TunerRow&) const = default;
};

/// A size, and the row that a tuner answers it with.
struct TunedCall {
  Bytes size;
  TunerRow row;
};

/// NCCL's own choice if the communicator cannot run the row.
Choice choose_tuned(const Plan& plan, Collective collective, const TunedCall& call, const DataType& dtype);

/// The rows that lead to different launches at this size. Each names its channels: for Ring and Tree,
/// at most `most_channels`.
std::vector<TunerRow> tuner_rows(const Plan& plan, Collective collective, Bytes size, const DataType& dtype,
                                 int most_channels);

}  // namespace collsim::detail
