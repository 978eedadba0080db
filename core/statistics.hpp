#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace collsim::detail {

/// The value with `share` of the others below it, or the next above. `values` is not empty.
inline double quantile_of(std::vector<double> values, double share) {
  const auto place = static_cast<std::ptrdiff_t>(std::ceil(share * static_cast<double>(values.size() - 1)));
  std::ranges::nth_element(values, values.begin() + place);
  return values[place];
}

template <typename Value>
Value median_of(std::vector<Value> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// The standard deviation of normal noise that has these distances from its middle, whatever its outliers.
inline double robust_deviation(const std::vector<double>& distances) {
  constexpr double kDeviationsPerMedian = 1.4826;
  return kDeviationsPerMedian * median_of(distances);
}

/// The chance that normal noise exceeds so many standard deviations.
inline double normal_tail(double deviations) { return std::erfc(deviations / std::numbers::sqrt2) / 2; }

}  // namespace collsim::detail
