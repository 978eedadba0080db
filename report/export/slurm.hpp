// An acceptance plan as commands for a shell.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/accept/accept.hpp"

namespace collsim::detail {

/// One word that a shell takes as it stands.
std::string shell_word(std::string_view text);

/// With the test's variables in front.
std::string command_line_of(const AcceptanceTest& test);

/// A batch script that runs the tests and ends in `collsim compare --strict`, with these `profiles`.
std::string slurm_script(const AcceptancePlan& plan, const std::vector<std::string>& profiles);

}  // namespace collsim::detail
