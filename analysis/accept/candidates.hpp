// The tests that a plan chooses from.
#pragma once

#include "analysis/accept/accept.hpp"

namespace collsim::detail {

struct CandidateTest {
  /// A plan cannot do without a Required one, and has a Wanted one if NCCL can run it. The others must earn
  /// their place.
  enum class Need { Optional, Wanted, Required };

  /// Without its figures.
  AcceptanceTest test;
  Need need = Need::Optional;
  /// Its log shows whether SHARP works, whatever its rate.
  bool proves_sharp = false;
};

/// The system with nccl-tests' usual job: one process per GPU, and floats.
Scenario with_plain_job(Scenario system);

/// Whether some test sets this variable to this value, on purpose.
bool is_setting_of_a_test(const std::string& name, const std::string& value);

/// Smallest first, and the plainest first among equals.
std::vector<CandidateTest> candidate_tests(const Scenario& system);

}  // namespace collsim::detail
