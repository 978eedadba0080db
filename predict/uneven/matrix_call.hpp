// An alltoallv as a row of nccl-tests' table.
#pragma once

#include <span>

#include "predict/uneven/uneven_run.hpp"
#include "spec/traffic_matrix.hpp"

namespace collsim::detail {

class MatrixCall {
 public:
  /// The communicators of `plans`, which are some of the system's, all send the matrix at once. It must have
  /// an entry above 0. The system must outlive this.
  MatrixCall(const PlannedSystem& system, std::span<const Plan> plans, const TrafficMatrix& matrix,
             Engine asked);
  MatrixCall(const MatrixCall&) = delete;
  MatrixCall& operator=(const MatrixCall&) = delete;

  [[nodiscard]] const UnevenTraffic& traffic() const { return traffic_; }
  [[nodiscard]] const UnevenRun& run() const { return run_; }
  /// The alltoall that moves as much.
  [[nodiscard]] Operation evenly() const { return {Collective::AllToAll, sums_.mean_size}; }
  /// In bytes, without what a rank sends to itself.
  [[nodiscard]] double mean_sent() const { return sums_.mean_sent; }
  /// With its launch.
  [[nodiscard]] Duration time() const;
  [[nodiscard]] Row row() const { return row(time()); }
  [[nodiscard]] Row row(Duration taking) const;

 private:
  struct Sums {
    Bytes largest;
    Bytes mean_size;
    double mean_sent = 0;
    /// The sends and receives of any rank.
    int most_calls = 0;
  };

  static Sums sums_of(const TrafficMatrix& matrix);
  [[nodiscard]] UnevenTraffic traffic_of(std::span<const Plan> plans, const TrafficMatrix& matrix) const;

  const PlannedSystem& system_;
  const Plan& plan_;
  Sums sums_;
  UnevenTraffic traffic_;
  UnevenRun run_;
};

}  // namespace collsim::detail
