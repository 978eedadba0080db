// What env and the container tools do to the variables and GPUs of the command that they run.
#pragma once

#include <string_view>

#include "input/nccl_tests/launcher/line.hpp"

namespace collsim::detail::launch {

/// Returns whether `next` is used up as the option's value. Throws Error for one that shapes the job in a way
/// that is not read.
bool read_wrapper_option(std::string_view command, std::string_view option, std::string_view next,
                         LauncherLine& line);

/// Gives the variables the names that they have inside a container.
void strip_container_prefixes(LauncherLine& line);

}  // namespace collsim::detail::launch
