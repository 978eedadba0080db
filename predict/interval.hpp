// How far a real machine may be from a prediction.
#pragma once

#include <string>

#include "core/units.hpp"

namespace collsim {

/// Four in five healthy machines of the description take a time in this range.
struct Interval {
  Duration lower;
  Duration upper;
};

/// One of the independent errors of a predicted time. Predictions on one machine share those of equal paths.
struct ErrorTerm {
  /// A source of error and the hardware that it is on: "nvlink/hopper", "cpu/amd-rome".
  std::string path;
  /// How much of the time depends on it, from 0 to 1. Links work side by side, so shares may add up to more.
  double share = 0;
  /// The scale of the error in the time's logarithm, at a share of 1.
  double spread = 0;
  /// Whether a fitted curve or a profile has measured this path.
  bool measured = false;
};

}  // namespace collsim
