// How long an alltoallv takes, and who ends last.
#pragma once

#include <vector>

#include "predict/simulator.hpp"
#include "spec/traffic_matrix.hpp"

namespace collsim::detail {

struct MatrixRank {
  Rank rank = 0;
  GpuRef gpu;
  /// To and from the other ranks.
  Bytes sent;
  Bytes received;
  /// When its last transfer has arrived; 0 if it has none.
  Duration end;
};

struct MatrixResult {
  int nodes = 1;
  /// Its size is the mean of the rows' sums, and its choice that for the largest entry.
  Row row;
  Rank slowest_rank = 0;
  std::vector<MatrixRank> ranks;
  /// Only with an explanation, whose findings are in `notes`.
  Accounting accounting;
  Notes notes;
};

/// The matrix must have the ranks of the scenario's job, whose collective and sizes are not read.
MatrixResult simulate_matrix(const Scenario& scenario, const TrafficMatrix& matrix, const Options& options,
                             bool explained = false);

}  // namespace collsim::detail
