// The part of the SimGrid rate model that links SimGrid. It is loaded on demand, because SimGrid's libraries
// take more time and memory to load than a small simulation needs. It calls nothing of collsim's.
#pragma once

#include <cstdint>
#include <vector>

#include "sim/rates/rate_model.hpp"

namespace collsim::detail::sim {

struct SimgridNetwork {
  /// Per link, in bytes per microsecond.
  std::vector<double> rates;
  /// Per flow, the links that it crosses; the first is its own. One that it crosses twice carries its bytes
  /// twice.
  std::vector<std::vector<std::uint32_t>> routes;
};

/// A process can call it only once. The model lives until the process ends.
extern "C" RateModel* collsim_simgrid_rates(const SimgridNetwork& network);

}  // namespace collsim::detail::sim
