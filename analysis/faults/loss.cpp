#include "analysis/faults/loss.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.hpp"

namespace collsim::detail {

std::optional<SimulatedLoss> simulated_loss(const FaultEdit& edit, const FaultPlace& place, TestPoint test,
                                            Engine engine, Predictor& predictor) {
  Scenario faulty = *test.scenario;
  try {
    if (edit) edit(faulty, place);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::BadInput) throw;
    return std::nullopt;
  }
  const auto rows = predictor.try_both(*test.scenario, faulty, test.size, engine);
  if (!rows) return std::nullopt;
  return SimulatedLoss{*rows, std::log(rows->after.time / rows->before.time)};
}

std::vector<FaultFamily> fault_catalog(TestPoint test, Predictor& predictor) {
  const Simulator simulator = predictor.screening_simulator(*test.scenario);
  return fault_catalog(simulator, NodeLoad(simulator, {test.scenario->job.collective, test.size}));
}

std::vector<FaultFamily> named_faults(const std::vector<TestPoint>& tests, Predictor& predictor) {
  std::vector<FaultFamily> families;
  for (const TestPoint& test : tests) {
    for (FaultFamily& family : fault_catalog(test, predictor)) {
      if (!family.name.empty() && std::ranges::count(families, family.code, &FaultFamily::code) == 0)
        families.push_back(std::move(family));
    }
  }
  return families;
}

double named_loss(const FaultFamily& family, const FaultPlace& place, TestPoint test, Engine engine,
                  Predictor& predictor) {
  const auto simulated =
      simulated_loss(family.degrees[family.named_degree].apply, place, test, engine, predictor);
  if (simulated) return simulated->loss;
  const bool cut_off =
      (family.code == kNicDownCode && family.devices == 1) || family.code == kSharpUnusedCode;
  return cut_off ? std::numeric_limits<double>::infinity() : 0;
}

}  // namespace collsim::detail
