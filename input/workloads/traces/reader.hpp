// A PyTorch profiler trace.
#pragma once

#include <istream>
#include <string>

#include "spec/trace.hpp"

namespace collsim::detail {

/// Keeps a few numbers of each kernel and launch, and nothing of the other events. Throws Error for a trace
/// that is cut off, is above the limits or has no NCCL kernel.
ProfilerTrace read_profiler_trace(std::istream& text, const std::string& origin);

}  // namespace collsim::detail
