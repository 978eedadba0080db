#pragma once

#include <algorithm>

#include "core/units.hpp"

namespace collsim::detail::sim {

/// A time with its bounds, which equal it unless it is an estimate.
struct Timing {
  Duration time;
  Duration lower;
  Duration upper;

  static Timing exactly(Duration time) { return {time, time, time}; }
  Timing operator+(const Timing& other) const {
    return {time + other.time, lower + other.lower, upper + other.upper};
  }
  Timing operator*(double factor) const { return {time * factor, lower * factor, upper * factor}; }
};

inline Timing latest(const Timing& a, const Timing& b) {
  return {std::max(a.time, b.time), std::max(a.lower, b.lower), std::max(a.upper, b.upper)};
}

}  // namespace collsim::detail::sim
