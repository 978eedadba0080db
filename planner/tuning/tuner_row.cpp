#include "planner/tuning/tuner_row.hpp"

#include <algorithm>
#include <set>

#include "planner/tuning/sizing.hpp"

namespace collsim::detail {

Choice choose_tuned(const Plan& plan, Collective collective, const TunedCall& call, const DataType& dtype) {
  const TunerRow& row = call.row;
  const std::vector<Choice> allowed = candidates(plan, collective, call.size, dtype);
  const bool can_run = std::ranges::any_of(allowed, [&](const Choice& choice) {
    return choice.algorithm == row.algorithm && choice.protocol == row.protocol;
  });
  return can_run ? size_row(plan, collective, row, call.size) : allowed.front();
}

std::vector<TunerRow> tuner_rows(const Plan& plan, Collective collective, Bytes size, const DataType& dtype,
                                 int most_channels) {
  std::vector<TunerRow> rows;
  for (const Choice& choice : candidates(plan, collective, size, dtype)) {
    std::set<int, std::greater<>> counts = {choice.channels};
    // The other algorithms' channels are tied to their heads and NICs.
    if (choice.algorithm == Algorithm::Ring || choice.algorithm == Algorithm::Tree) {
      const int most = std::min(plan.detail->ring_channels, most_channels);
      counts = {std::min(choice.channels, most)};
      for (int power = 1; power < 2 * most; power *= 2) counts.insert(std::min(power, most));
    }
    // NCCL leaves channels idle that would get too little. The highest such count also suits larger sizes.
    std::set<int> launched;
    for (const int count : counts) {
      const TunerRow row{choice.algorithm, choice.protocol, count};
      if (launched.insert(size_row(plan, collective, row, size).channels).second) rows.push_back(row);
    }
  }
  return rows;
}

}  // namespace collsim::detail
