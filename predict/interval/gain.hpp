// Whether one variant of a machine is faster than another, given the error that they share.
#pragma once

#include <span>

#include "predict/simulator.hpp"

namespace collsim::detail {

struct Gain {
  /// The new rate over the old, less 1.
  double expected = 0;
  /// From an expected gain of this size on, nine in ten machines should gain.
  double needed = 0;

  [[nodiscard]] bool holds() const { return expected > needed; }
  /// What nine in ten machines should gain at least.
  [[nodiscard]] double least() const { return (1 + expected) / (1 + needed) - 1; }
  /// The share of machines that should gain at all.
  [[nodiscard]] double chance() const;
};

/// In busbw.
Gain gain_over(const Row& before, const Row& after);

/// For any two predictions, of which the second is `speedup` times as fast. `alike`: they have the same
/// algorithm and protocol.
Gain gain_over(std::span<const ErrorTerm> before, std::span<const ErrorTerm> after, double speedup,
               bool alike);

/// The spread of the difference of two errors, if the share `shared` of each path's variance is common.
double spread_of_difference(std::span<const ErrorTerm> first, std::span<const ErrorTerm> second,
                            double shared);

}  // namespace collsim::detail
