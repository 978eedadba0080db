// What a fault of the catalogue does to one test.
#pragma once

#include "analysis/faults/catalog.hpp"
#include "analysis/predictor.hpp"

namespace collsim::detail {

/// A test at the size that it is judged on.
struct TestPoint {
  const Scenario* scenario = nullptr;
  Bytes size;

  /// A node with a parent and children in one of NCCL's two trees, if the job has one. The last is a root.
  [[nodiscard]] int inner_node() const { return scenario->nodes > 3 ? 2 : scenario->nodes / 2; }
};

/// The busbw that nine in ten healthy machines of the description reach.
inline Bandwidth pass_mark(const Row& row) { return row.busbw_at(row.interval.upper); }

struct SimulatedLoss {
  RowPair rows;
  /// The logarithm of the faulty time over the healthy one.
  double loss = 0;
};

/// Empty if NCCL could not run with the fault, or if the fabric is too large to hold it.
std::optional<SimulatedLoss> simulated_loss(const FaultEdit& edit, const FaultPlace& place, TestPoint test,
                                            Engine engine, Predictor& predictor);

/// The catalogue for a test, from the fast engine's account of it.
std::vector<FaultFamily> fault_catalog(TestPoint test, Predictor& predictor);

/// The faults that tests are held to and that any of these could meet, each once.
std::vector<FaultFamily> named_faults(const std::vector<TestPoint>& tests, Predictor& predictor);

/// The loss from the family's named degree. Infinite if the test could not run at all without that NIC or
/// SHARP; 0 if the fault cannot be simulated.
double named_loss(const FaultFamily& family, const FaultPlace& place, TestPoint test, Engine engine,
                  Predictor& predictor);

}  // namespace collsim::detail
