#pragma once

#include <vector>

#include "core/notes.hpp"
#include "input/text/json/value.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// A scenario's "faults". Devices get their usual names; whether they exist is left to validate.
std::vector<Fault> read_faults(const JsonValue& value, Scenario& scenario);

}  // namespace collsim::detail
