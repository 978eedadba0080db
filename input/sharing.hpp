// The file of jobs that share a cluster.
#pragma once

#include <string>
#include <vector>

#include "input/text/json/value.hpp"
#include "spec/sharing.hpp"

namespace collsim::detail {

/// Each job starts from the scenario's own. Hosts come back spelt as in `hosts_to_share`.
std::vector<SharingJob> read_sharing_jobs(const JsonValue& root, const Scenario& scenario, Notes& notes);

/// `source` is a file, or JSON itself.
std::vector<SharingJob> load_sharing_jobs(const std::string& source, const Scenario& scenario, Notes& notes);

}  // namespace collsim::detail
