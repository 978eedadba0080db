// MSCCL's XML, as Azure's executor, RCCL and the older microsoft/msccl read it.
#pragma once

#include <string>
#include <string_view>

#include "spec/user_schedule.hpp"

namespace collsim::detail {

/// Throws Error unless each step stays within its buffers, and has the peer and the signal that it needs.
UserSchedule read_msccl(std::string_view text, const std::string& origin);

/// A file, which may be gzipped, or the XML itself.
UserSchedule load_msccl(const std::string& source);

}  // namespace collsim::detail
