// From PyTorch's words for a collective to NCCL's.
#pragma once

#include "input/workloads/traces/events.hpp"
#include "spec/trace.hpp"

namespace collsim::detail {

/// What a kernel, a `record_param_comms` or an `nccl:` annotation says of its call.
ProfilerTrace::Call call_described_by(const TraceEvent& event);

/// Takes from `other` what `call` lacks.
void complete_call(ProfilerTrace::Call& call, const ProfilerTrace::Call& other);

}  // namespace collsim::detail
