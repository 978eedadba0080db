#include "predict/interval/gain.hpp"

#include <cmath>

#include "core/statistics.hpp"
#include "predict/interval/error_model.hpp"

namespace collsim::detail {

double Gain::chance() const {
  constexpr double kDeviationsOfNineInTen = 1.2816;
  if (needed == 0) return expected > 0 ? 1 : 0;
  return normal_tail(-kDeviationsOfNineInTen * std::log1p(expected) / std::log1p(needed));
}

Gain gain_over(const Row& before, const Row& after) {
  const bool alike =
      before.choice.algorithm == after.choice.algorithm && before.choice.protocol == after.choice.protocol;
  // One rank, or no bytes, has no busbw.
  const double speedup = before.busbw > Bandwidth() ? after.busbw / before.busbw : 1;
  return gain_over(before.errors, after.errors, speedup, alike);
}

Gain gain_over(std::span<const ErrorTerm> before, std::span<const ErrorTerm> after, double speedup,
               bool alike) {
  const ErrorModel& model = built_in_error_model();
  const double spread =
      spread_of_difference(before, after, alike ? model.shared_if_alike : model.shared_otherwise);
  if (spread == 0) return {.expected = speedup - 1};
  // The gain is lost if the old is faster than predicted or the new slower, and the less sure one matters
  // more.
  const double old_variance = std::pow(combined_spread(before), 2);
  const double new_variance = std::pow(combined_spread(after), 2);
  const double reach = std::lerp(model.below, model.above, new_variance / (old_variance + new_variance));
  return {.expected = speedup - 1, .needed = std::expm1(spread * reach)};
}

double spread_of_difference(std::span<const ErrorTerm> first, std::span<const ErrorTerm> second,
                            double shared) {
  double variance = std::pow(combined_spread(first), 2) + std::pow(combined_spread(second), 2);
  for (const ErrorTerm& term : first) {
    const auto same = std::ranges::find(second, term.path, &ErrorTerm::path);
    if (same != second.end() && term.path != kHashPath)
      variance -= 2 * shared * term.share * term.spread * same->share * same->spread;
  }
  return std::sqrt(std::max(variance, 0.0));
}

}  // namespace collsim::detail
