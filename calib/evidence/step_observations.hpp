#pragma once

#include <filesystem>
#include <vector>

#include "calib/evidence/observation.hpp"
#include "input/text/json/value.hpp"
#include "predict/simulator.hpp"

namespace collsim::detail {

/// The "cases" of a file as in measurements/steps/. Files that they refer to are relative to `folder`.
std::vector<Observation> observe_steps(const JsonValue& file, const std::filesystem::path& folder,
                                       const Options& options, Notes& notes);

}  // namespace collsim::detail
