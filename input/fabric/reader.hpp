// A fabric from the output of ibnetdiscover or iblinkinfo, or from Slurm's topology.
#pragma once

#include <string>
#include <string_view>

#include "input/fabric/fabric_file.hpp"

namespace collsim::detail {

bool is_fabric_file(std::string_view text);

/// The first line that one of the formats knows decides. Errors name `origin`.
FabricFile read_fabric_file(std::string_view text, const std::string& origin, Notes& notes);

}  // namespace collsim::detail
