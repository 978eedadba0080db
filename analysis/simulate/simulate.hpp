#pragma once

#include <optional>
#include <vector>

#include "predict/simulator.hpp"

namespace collsim {

struct SimulationResult {
  Collective collective = Collective::AllReduce;
  /// Of one communicator.
  int ranks = 0;
  std::vector<Row> rows;
  /// The limit in nccl-tests' line "Reducing maxBytes to N", where GPU memory cut the sweep short.
  std::optional<Bytes> reduced_max_size;
  Notes notes;
};

/// What nccl-tests would print for the scenario's job.
SimulationResult simulate(const Scenario& scenario, const Options& options = {});

}  // namespace collsim
