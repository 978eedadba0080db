#pragma once

#include <span>

#include "core/notes.hpp"
#include "predict/interval.hpp"

namespace collsim::detail {

/// Makes the notes minor that are about hardware on which the result spends little of its time.
void set_aside_idle_paths(std::span<const ErrorTerm> errors, Notes& notes);

}  // namespace collsim::detail
