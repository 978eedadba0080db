#pragma once

#include <algorithm>

#include "sim/rates/simgrid.hpp"
#include "sim/replay.hpp"
#include "sim/shortcuts/estimate.hpp"
#include "sim/shortcuts/fast_forward.hpp"
#include "tests/sim/graphs.hpp"
#include "tests/support/catch.hpp"

namespace collsim::detail::sim::testing {

inline Duration us(double value) { return Duration::from_us(value); }

inline double last_of(const Finishes& finishes) {
  return std::max_element(finishes.begin(), finishes.end())->us();
}

inline void check_all_engines(const FlowGraph& graph, const GraphWork& works,
                              const std::vector<double>& expected_us) {
  const Finishes replayed = replay(graph, works);
  const Finishes by_simgrid = replay_with_simgrid(graph, works);
  const auto estimates = Estimator(graph).estimate(works);
  for (std::size_t g = 0; g < works.size(); ++g) {
    CHECK(replayed[g].us() == Approx(expected_us[g]).epsilon(1e-9));
    CHECK(by_simgrid[g].us() == Approx(expected_us[g]).epsilon(1e-4));
    CHECK(estimates[g].time.us() == Approx(expected_us[g]).epsilon(0.02));
  }
}

}  // namespace collsim::detail::sim::testing
