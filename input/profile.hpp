#pragma once

#include <filesystem>

#include "core/notes.hpp"
#include "core/parameters.hpp"

namespace collsim {

/// Overrides the parameters that a profile names, and says so in `notes`. If it throws, nothing has changed.
void apply_profile(const std::filesystem::path& path, Parameters& parameters, Notes& notes);

}  // namespace collsim
