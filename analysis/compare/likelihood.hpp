// How well one kind of fault explains some slow runs. docs/compare.md has the method.
#pragma once

#include "analysis/compare/evidence.hpp"

namespace collsim::detail {

/// What a fault predicts for one test.
struct ExpectedLoss {
  double loss = 0;
  /// Towards a smaller loss, and towards a greater: machines are more often slower than predicted than
  /// faster.
  double spread = 0;
  double slow_spread = 0;
};

struct FaultFit {
  const FaultFamily* family = nullptr;
  /// The one that fits best.
  std::size_t degree = 0;
  /// The density of the measured losses under the family, averaged over its degrees and places.
  double likelihood = 0;
  /// At that degree, for each test.
  std::vector<ExpectedLoss> expected;
  /// Otherwise its loss was set to match the worst test's.
  bool is_simulated = true;
};

/// Empty if the measured losses refute the family. `on_one_host` says where a fault that may be on all is
/// tried. Degrees are found with the fast engine; `engine` times them where it replayed the healthy test.
std::optional<FaultFit> fit_fault(const FaultFamily& family, bool on_one_host,
                                  const std::vector<MeasuredLoss>& losses, Engine engine,
                                  Predictor& predictor);

/// Whether two fits differ, in every test, by less than their error.
bool look_alike(const FaultFit& a, const FaultFit& b);

}  // namespace collsim::detail
