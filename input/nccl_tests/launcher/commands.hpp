// The commands that a pasted line may hold, by their names.
#pragma once

#include <string_view>

#include "input/nccl_tests/launcher/line.hpp"

namespace collsim::detail::launch {

/// None for any other word. Where MPIs share the name, the options later tell which it is.
LauncherKind launcher_named(std::string_view word);

/// Such as jsrun.
bool is_unread_launcher(std::string_view word);

/// A launcher of either sort, or a command that runs the rest of its line once.
bool is_known_command(std::string_view word);

bool names_test_program(std::string_view word);

}  // namespace collsim::detail::launch
