#pragma once

#include <string_view>

#include "core/notes.hpp"
#include "input/text/json/value.hpp"
#include "spec/scenario.hpp"

namespace collsim::detail {

/// "2.27", "2.27.7+cuda12.9" or 22707. Throws Error.
NcclVersion parse_nccl_version(std::string_view text);
/// nccl-tests' names, and the usual others ("bf16"). Throws Error.
DataType parse_dtype(std::string_view text);
/// Absent for a name that nccl-tests does not print.
std::optional<Bytes> element_size(std::string_view type);

/// A scenario's "job", with CUDA_VISIBLE_DEVICES applied and removed.
Job read_job(const JsonValue& value, const NodeSpec& node, Notes& notes);

/// The same, but what `value` leaves out is as in `base`. Its variables add to those of `base`.
Job read_job_over(Job base, const JsonValue& value, const NodeSpec& node, Notes& notes);

/// Drops what read_job assumed of NCCL's release, for a caller that takes the release from a log.
void forget_default_release(Notes& notes);

/// Warns that the barrier of -z 1 is left out, or takes that back. -z 2 and -z 3 wait too, but time none.
void note_timed_barrier(bool is_timed, Notes& notes);

}  // namespace collsim::detail
