#include "analysis/simulate.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/sizes.hpp"
#include "core/text.hpp"

namespace collsim {
namespace {

/// A listed size is simulated as it stands, even where nccl-tests would refuse it.
void warn_of_sizes_above_memory(const Scenario& scenario, const std::vector<Bytes>& sizes, Notes& notes) {
  const Bytes limit = memory_limit(scenario);
  if (std::ranges::none_of(sizes, [limit](Bytes size) { return size > limit; })) return;
  notes.warn(fmt::format("sizes above {} would not fit into GPU memory in nccl-tests", format_size(limit)));
}

}  // namespace

SimulationResult simulate(const Scenario& scenario, const Options& options) {
  const Simulator simulator(scenario, options);
  SimulationResult result{.collective = scenario.job.collective, .ranks = simulator.plans().front().size()};
  const SweepSizes sweep = sweep_sizes(scenario, result.ranks);
  result.rows = simulator.sweep(result.collective, sweep.sizes);
  result.reduced_max_size = sweep.reduced_max_size;
  result.notes = simulator.notes();
  warn_of_sizes_above_memory(scenario, sweep.sizes, result.notes);
  return result;
}

}  // namespace collsim
