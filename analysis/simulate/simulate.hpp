#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "predict/simulator.hpp"

namespace collsim {

namespace detail {
struct ScheduleComparison;
}

struct SimulationResult {
  Collective collective = Collective::AllReduce;
  /// Of one communicator.
  int ranks = 0;
  std::vector<Row> rows;
  /// The limit in nccl-tests' line "Reducing maxBytes to N", where GPU memory cut the sweep short.
  std::optional<Bytes> reduced_max_size;
  Notes notes;
  /// Set if the rows are those of a user's schedule. Not part of the promised interface.
  std::shared_ptr<const detail::ScheduleComparison> schedule = {};
};

/// What nccl-tests would print for the scenario's job.
SimulationResult simulate(const Scenario& scenario, const Options& options = {});

}  // namespace collsim
