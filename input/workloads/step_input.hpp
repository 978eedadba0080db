// The file that `step` takes.
#pragma once

#include <filesystem>
#include <functional>
#include <variant>

#include "spec/trace.hpp"
#include "spec/workload.hpp"

namespace collsim::detail {

/// Tells the two apart by the file's content. It may be a pipe, and a trace may be packed with gzip.
std::variant<Workload, ProfilerTrace> load_step_input(const std::filesystem::path& path,
                                                      const std::function<void(double)>& progress = {});

}  // namespace collsim::detail
