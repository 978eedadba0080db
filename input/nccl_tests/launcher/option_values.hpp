#pragma once

#include <string>
#include <string_view>

#include "input/nccl_tests/launcher/options.hpp"

namespace collsim::detail::launch {

/// Adds to `line` what an option's value says. Throws Error with `option` as its place.
void apply_option(Role role, const std::string& option, std::string_view value, LauncherLine& line);

/// Takes NAME=VALUE, or a NAME that is passed on. Variables that NCCL does not read are passed over.
void set_variable(std::string_view text, LauncherLine& line);

/// For an unknown option, or a shell's variable that may stand for some.
void warn_unread(std::string_view word, LauncherLine& line);

/// Apptainer gives a container its variables without a prefix of its own.
std::string_view name_in_container(std::string_view name);

/// Whether `LauncherLine::env` holds such a variable.
bool is_job_variable(std::string_view name);

}  // namespace collsim::detail::launch
