// Times a user's schedule on a planned communicator.
#pragma once

#include <map>
#include <vector>

#include "predict/planned_system.hpp"
#include "predict/user_schedule/step_tasks.hpp"

namespace collsim::detail {

/// Per thread block of MSCCL's interpreter.
int interpreter_threads(const UserSchedule& schedule);

class ScheduleTimer {
 public:
  /// `system` has one communicator, and the schedule is proven for it. `order` is that of prove_progress.
  ScheduleTimer(const PlannedSystem& system, const UserSchedule& schedule, const std::vector<int>& order);

  /// A row's algorithm is P2P, whose connections the schedule has.
  std::vector<Row> sweep(const std::vector<Bytes>& sizes);
  /// Its channels are the blocks.
  Timeline timeline(Bytes size, std::size_t most_transfers);

 private:
  /// One run of the scheduler: the flows, and the size of a chunk.
  using Run = std::pair<const StepFlows*, Bytes>;

  [[nodiscard]] Choice choice() const;
  [[nodiscard]] Shape shape_at(Bytes size) const;
  const StepFlows& flows_at(Bytes size);
  /// The run of this size, or two shorter ones from which it follows.
  std::vector<Run> runs_for(Bytes size);
  /// Returns how many runs of so many slices fit into memory at once. Throws Error if none does.
  [[nodiscard]] int room_for(std::int64_t slices) const;
  [[nodiscard]] StepTasks tasks_of(const Run& run) const;
  [[nodiscard]] Duration kernel_start() const;
  void add_intervals(std::vector<Row>& rows) const;

  PlannedSystem system_;
  const Plan& plan_;
  const Job& job_;
  const UserSchedule& schedule_;
  Pieces pieces_;
  std::vector<int> depths_;
  /// By shape, and whether pieces follow each other.
  std::map<std::pair<Shape, bool>, StepFlows> flows_;
};

}  // namespace collsim::detail
