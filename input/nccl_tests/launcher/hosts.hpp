// Hosts and their slots, as launchers take them on the line and from a file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "input/nccl_tests/launcher/line.hpp"

namespace collsim::detail::launch {

/// A number of processes, nodes or GPUs. Throws Error with the cause.
int launcher_count(std::string_view text);

/// "a:8,b:8" or "gpu[01-04]". Throws Error with the cause.
void add_listed_hosts(std::string_view list, std::vector<LauncherHost>& hosts);

/// Lines such as "a slots=8" or "a:8". Errors name `origin` and the line.
std::vector<LauncherHost> parse_host_file(std::string_view text, const std::string& origin);

/// Each host once, where it was first named. A host that is named again has more slots.
std::vector<LauncherHost> merged_hosts(const std::vector<LauncherHost>& hosts);

}  // namespace collsim::detail::launch
