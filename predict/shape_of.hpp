#pragma once

#include "algorithms/schedule.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

/// What NCCL's choice, the job and the system together make of an operation's kernel.
Shape shape_of(const Job& job, const Scenario& system, const Parameters& parameters, const Plan& plan,
               Operation operation, const Choice& choice);

}  // namespace collsim::detail
