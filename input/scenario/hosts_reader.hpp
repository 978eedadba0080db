#pragma once

#include "input/text/json/value.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// One host list as Slurm writes them, or several.
std::vector<std::string> read_host_names(const JsonValue& value);

/// Sets `hosts` and `nodes` from the scenario's `root`. The fabric is already read.
void read_hosts_and_nodes(const JsonValue& root, Scenario& scenario);

}  // namespace collsim::detail
