// A timeline in Chrome's trace event format, which Perfetto opens.
#pragma once

#include <string>

#include "core/notes.hpp"
#include "predict/timeline.hpp"

namespace collsim::detail {

/// Together they keep a trace to some tens of megabytes.
inline constexpr std::size_t kMostTraceTransfers = 200'000;
inline constexpr std::size_t kMostTraceSamples = 200'000;

/// A process per rank with a track per channel, and a process per node with a counter per link. What the
/// limits cut off is said in `notes` and in the trace itself. `track` is what the channels are called.
std::string chrome_trace(const Timeline& timeline, Notes& notes, std::string_view track = "channel");

}  // namespace collsim::detail
