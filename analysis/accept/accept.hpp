// The nccl-tests runs that prove a cluster, and their pass marks.
#pragma once

#include <string>
#include <vector>

#include "analysis/accept/rounds.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

struct AcceptanceTest {
  std::string name;
  /// The program and its arguments. The variables are the scenario's.
  std::vector<std::string> command;
  /// Of its first run, on the system as it was ordered.
  Scenario scenario;
  Rounds rounds;
  /// At its last size.
  Row expected;
  Bandwidth least;
  /// The faults that take it below `least`.
  std::vector<std::string> detects;
};

struct AcceptancePlan {
  /// What the logs are to be compared with. Its fabric is the dump's, so that those flaws fail the verdict.
  Scenario system;
  std::vector<AcceptanceTest> tests;
  /// The faults that no test tells from the model's error.
  std::vector<std::string> undetected;
  Notes notes;
};

AcceptancePlan plan_acceptance(const Scenario& system, const Options& options = {});

}  // namespace collsim::detail
