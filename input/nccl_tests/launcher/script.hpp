// A pasted script or terminal session, whose earlier commands count only by what they leave to the run.
#pragma once

#include <string_view>
#include <vector>

#include "input/nccl_tests/launcher/shell_words.hpp"

namespace collsim::detail::launch {

/// `shell_words`, with the commands before the test's own cut down to the allocation and the exported
/// variables. One that is unset again becomes `NAME=`. Throws Error where a variable of the job is in doubt.
std::vector<ShellWord> script_words(std::string_view text);

}  // namespace collsim::detail::launch
