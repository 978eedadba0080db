#include "analysis/tune/own_choices.hpp"

#include "planner/tuning/sizing.hpp"

namespace collsim::detail {

std::vector<TunerRule> own_choices(const Plan& plan, Collective collective, const DataType& dtype) {
  constexpr Bytes kBeyondAnyGpu = kGiB * 1024;
  const auto row_at = [&](Bytes size) {
    const Choice choice = choose(plan, collective, size, dtype);
    TunerRow row{choice.algorithm, choice.protocol};
    if (size_row(plan, collective, row, size).channels != choice.channels) row.channels = choice.channels;
    return row;
  };
  std::vector<TunerRule> rules = {{.collective = collective, .row = row_at(Bytes(1))}};
  for (Bytes known(1); known < kBeyondAnyGpu;) {
    // Short strides, since a choice can come back after another has won for a while.
    Bytes next = known + known / 8 + Bytes(1);
    if (row_at(next) != rules.back().row) {
      while (next - known > Bytes(1)) {
        const Bytes middle = (known + next) / 2;
        (row_at(middle) == rules.back().row ? known : next) = middle;
      }
      rules.back().max_size = known;
      rules.push_back({.collective = collective, .min_size = next, .row = row_at(next)});
    }
    known = next;
  }
  return rules;
}

}  // namespace collsim::detail
