// A row's interval: the model's error, widened by the luck of ECMP's hashes and cut off at the links' rates.
#pragma once

#include <vector>

#include "predict/interval/row_errors.hpp"

namespace collsim::detail {

/// RoundCosts as times, summed over the rounds of one operation.
struct OperationLoad {
  BusyTimes busy{};
  BusyTimes at_line_rate{};
  /// Of the rounds in which ECMP picks paths: for how long their busiest link or flow works, with the row's
  /// own hashes and with each other draw of them.
  Duration as_hashed;
  std::vector<Duration> rehashed;
  /// The same of the links between switches alone, in the luckiest draw of each round.
  Duration least_in_fabric;

  void add(const RoundCosts& costs, double bytes);
};

/// Sets the errors and the interval of a row that has its time.
void add_interval(const PlannedSystem& system, const Plan& plan, Collective collective,
                  const OperationLoad& load, Row& row);

}  // namespace collsim::detail
