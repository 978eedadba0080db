// Robust least squares on a linear model, with a prior and bounds on each unknown.
#pragma once

#include <cstddef>
#include <vector>

namespace collsim::detail {

struct Slope {
  std::size_t unknown = 0;
  double value = 0;
};

/// An error that changes linearly as the unknowns leave their present values.
struct Misfit {
  double error = 0;
  double tolerance = 1;
  double weight = 1;
  std::vector<Slope> slopes;
};

struct Unknown {
  double value = 0;
  /// The prior's mean and standard deviation. A spread of 0 fixes the unknown.
  double centre = 0;
  double spread = 0;
  /// Equal bounds fix it at that value.
  double lowest = 0;
  double highest = 0;
};

/// What the misfits say of an unknown.
enum class FitVerdict {
  /// Too little to be worth moving it.
  Vague,
  /// That the prior's centre does about as well as any other value.
  Agrees,
  Differs
};

struct LinearFit {
  std::vector<Misfit> misfits;
  std::vector<Unknown> unknowns;

  /// At the present values. A misfit costs its square while small and its size when large, so that an outlier
  /// pulls no harder than any other point.
  [[nodiscard]] double cost() const;
  /// The values of least cost. The cost is convex, so they do not depend on the present ones.
  [[nodiscard]] std::vector<double> solve() const;
  /// Each unknown's posterior standard deviation.
  [[nodiscard]] std::vector<double> deviations() const;
  /// The present values must be those of least cost. Of several unknowns that only act together, as few
  /// differ as can make the move. One with equal bounds is taken back to its centre, and is vague.
  [[nodiscard]] std::vector<FitVerdict> verdicts() const;
};

}  // namespace collsim::detail
