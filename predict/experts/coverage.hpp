// How far the model of dispatch and combine can be trusted on a system.
#pragma once

#include "predict/planned_system.hpp"

namespace collsim::detail {

/// For the kernels as a whole. It is far wider on hardware that measurements/experts/ does not have.
ErrorTerm expert_error_term(const PlannedSystem& system, const Plan& plan);

/// For a communicator that runs a dispatch or a combine.
void add_expert_notes(const PlannedSystem& system, std::size_t communicator, Notes& notes);

}  // namespace collsim::detail
