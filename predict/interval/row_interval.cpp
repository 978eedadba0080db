#include "predict/interval/row_interval.hpp"

#include <algorithm>
#include <cmath>

#include "core/statistics.hpp"
#include "models/infiniband/nic.hpp"
#include "predict/interval/error_model.hpp"

namespace collsim::detail {
namespace {

/// The interval spans the middle four fifths of the draws, and the row's own.
void add_hash_luck(const OperationLoad& load, Row& row) {
  std::vector<double> logs;
  logs.reserve(load.rehashed.size());
  for (const Duration busy : load.rehashed)
    logs.push_back(std::log((std::max(row.time - load.as_hashed, Duration()) + busy) / row.time));
  const double lucky = std::min(quantile_of(logs, 0.1), 0.0);
  const double unlucky = std::max(quantile_of(logs, 0.9), 0.0);
  row.interval = {row.interval.lower * std::exp(lucky), row.interval.upper * std::exp(unlucky)};
  constexpr double kDeviationsInFourFifths = 2.56;
  row.errors.push_back({std::string(kHashPath), (unlucky - lucky) / kDeviationsInFourFifths, 1, true});
}

}  // namespace

void OperationLoad::add(const RoundCosts& costs, double bytes) {
  add_busy_times(busy, costs.paths, bytes);
  add_busy_times(at_line_rate, costs.at_line_rate, bytes);
  if (costs.rehashed.empty()) return;
  const auto busiest = [&](float hashed) {
    return Duration::from_us(std::max(costs.unhashed, hashed) * bytes);
  };
  as_hashed += busiest(costs.hashed);
  rehashed.resize(costs.rehashed.size());
  for (std::size_t draw = 0; draw < rehashed.size(); ++draw) rehashed[draw] += busiest(costs.rehashed[draw]);
  least_in_fabric += Duration::from_us(std::min(costs.hashed, std::ranges::min(costs.rehashed)) * bytes);
}

void add_interval(const PlannedSystem& system, const Plan& plan, Collective collective,
                  const OperationLoad& load, Row& row) {
  row.errors = row_errors(system, plan, collective, row, load.busy);
  row.interval = interval_around(row.time, row.errors);
  Duration least = std::ranges::max(load.at_line_rate);
  if (!load.rehashed.empty()) {
    add_hash_luck(load, row);
    const Bandwidth line_rate = system.cluster_links.fabric().line_rate(0);
    const NicModel nic(system.options.parameters, system.cluster_links.network());
    least = std::max(least, load.least_in_fabric * (nic.payload_rate(line_rate) / line_rate));
  }
  // Loads are summed in single precision, and the bound must hold after rounding.
  constexpr double kRounding = 1 + 1e-5;
  row.interval.lower = std::clamp(least * kRounding, row.interval.lower, row.time);
}

}  // namespace collsim::detail
