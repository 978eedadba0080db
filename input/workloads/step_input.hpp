// The file that `step` takes.
#pragma once

#include <filesystem>
#include <functional>
#include <variant>

#include "spec/chakra.hpp"
#include "spec/override.hpp"
#include "spec/trace.hpp"
#include "spec/workload.hpp"

namespace collsim::detail {

using StepInput = std::variant<Workload, ProfilerTrace, ChakraTrace>;

/// Tells a Chakra trace by its name, and the others by their content. Those may be a pipe, and a trace may be
/// packed with gzip. `changes` apply to a workload with a model.
StepInput load_step_input(const std::filesystem::path& path, const std::vector<Override>& changes = {},
                          const std::function<void(double)>& progress = {});

}  // namespace collsim::detail
