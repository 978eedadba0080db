// Looks for the fastest hosts of a pool, with a limited number of simulations.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "analysis/place/pool.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

/// Times that differ by less than this ratio tie.
inline constexpr double kPlacementTie = 1.003;

struct PlacementTrial {
  HostOrder hosts;
  /// Infinite if the job cannot run there.
  Duration time;
};

struct PlacementProblem {
  int count = 1;
  /// Called from several threads.
  std::function<Duration(const HostOrder&)> time_on;
  /// Sound hosts that are this fast end the search.
  Duration enough;
  std::size_t most_trials = 1;
};

struct PlacementSearch {
  /// The likeliest were tried first, and come first.
  std::vector<PlacementTrial> trials;
  /// Every distinct set was tried, or one was fast enough.
  bool complete = false;
};

/// Of `options`, it reads the threads and the progress.
PlacementSearch search_placements(const HostPool& pool, const PlacementProblem& problem,
                                  const Options& options);

}  // namespace collsim::detail
