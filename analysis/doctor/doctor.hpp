// What a server is, what it should give, what is wrong with it, and what each fault costs.
#pragma once

#include "input/node/machine/machine.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

struct Check {
  enum class Status { Fault, Unknown, Ok };
  /// It names the fault that was looked for, whatever the status.
  std::string code;
  Status status = Status::Ok;
  std::string text;
  /// What mends a fault, or settles what is unknown.
  std::string fix;
  /// The share of the rate that it takes, in the test that it harms most.
  std::optional<double> cost;
  std::string cost_in;
};

std::string_view name_of(Check::Status status);

/// A collective on all GPUs.
struct CheckupTest {
  std::string name;
  Collective collective = Collective::AllReduce;
  int nodes = 1;
  Bytes size;
  /// Of the design, or else of this machine with its faults mended.
  std::optional<Row> expected;
  /// Of the machine as it is.
  std::optional<Bandwidth> predicted;
  std::optional<Bandwidth> measured;
  std::optional<Bandwidth> of_preset;
};

struct Checkup {
  std::string hardware;
  /// The nearest one, if any is near and no design was named.
  std::string preset;
  /// Inside the machine if it has several GPUs, and across machines if it has a network.
  std::vector<CheckupTest> tests;
  /// Faults first, the costliest at the top.
  std::vector<Check> checks;
  Notes notes;

  [[nodiscard]] bool has_fault() const {
    return !checks.empty() && checks.front().status == Check::Status::Fault;
  }
};

Checkup doctor(const Machine& machine, const std::optional<Scenario>& design, const Options& options = {});

}  // namespace collsim::detail
