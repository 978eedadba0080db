// `simulate` with a user's own algorithm in place of NCCL's.
#pragma once

#include <string>
#include <vector>

#include "analysis/simulate/simulate.hpp"
#include "analysis/sizes.hpp"
#include "predict/user_schedule/schedule_timer.hpp"
#include "spec/override.hpp"

namespace collsim::detail {

/// What a SimulationResult has in addition if its rows are those of a schedule.
struct ScheduleComparison {
  struct Size {
    Row nccl;
    /// MSCCL would pick the schedule at this size, and not leave the call to NCCL.
    bool selected = false;
  };

  std::string name;
  int blocks = 0;
  /// One per row.
  std::vector<Size> sizes;
};

/// Gives the scenario's job the schedule's collective. Throws Error if one of `overrides` asked for another.
void adopt_collective(const UserSchedule& schedule, const std::vector<Override>& overrides,
                      Scenario& scenario);

class ProvenSchedule {
 public:
  /// Throws Error unless the schedule fits the job, ends and is right. It must outlive this.
  ProvenSchedule(const UserSchedule& schedule, const Scenario& scenario, const Options& options);

  SimulationResult simulate();
  /// Throws Error unless the job has one size.
  Timeline trace(std::size_t most_transfers);

 private:
  /// Returns the steps in an order in which they can run.
  std::vector<int> prove();

  const UserSchedule& schedule_;
  Simulator simulator_;
  SweepSizes sweep_;
  Notes notes_;
  ScheduleTimer timer_;
};

}  // namespace collsim::detail
