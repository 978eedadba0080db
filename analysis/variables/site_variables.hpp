// The few NCCL variables that a site sets for its hardware. `explain` suggests them, and `study` ranks each
// design at the best of them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/explain/node_load.hpp"

namespace collsim::detail {

using Variables = std::map<std::string, std::string>;

struct SiteVariable {
  std::string name;
  std::string value;
  /// The load points to it. The others can matter on this system, but seldom do.
  bool likely = false;
};

/// Those that can change this load. Of one name, the value that asks least comes first.
std::vector<SiteVariable> site_variables(const Simulator& simulator, Collective collective,
                                         const NodeLoad& load);

inline constexpr std::string_view kChannelsSubject = "channels";
/// Equal for variables that decide the same thing, such as NCCL_MIN_CTAS and NCCL_MAX_NCHANNELS.
std::string subject_of_variable(const std::string& name);

/// Whether every NIC, or else NVLink, is full, which leaves a variable nothing to gain.
bool runs_at_link_rate(const NodeLoad& load);

Scenario with_variables(Scenario scenario, const Variables& variables);
/// "NAME=VALUE" for each, as nccl.conf takes them.
std::vector<std::string> assignments(const Variables& variables);

}  // namespace collsim::detail
