// The environment variables of a job.
#pragma once

#include "core/text.hpp"

namespace collsim::detail {

/// Whether NCCL, AWS's plugin or CUDA takes something about the job from it.
inline bool steers_job(std::string_view name) {
  return name.starts_with("NCCL_") || name.starts_with("OFI_NCCL_") || name == "CUDA_VISIBLE_DEVICES";
}

/// Decimal, or hexadecimal after "0x".
inline std::optional<std::int64_t> parse_variable_number(std::string_view text) {
  text = trim(text);
  return text.starts_with("0x") ? parse_integer(text.substr(2), 16) : parse_integer(text);
}

}  // namespace collsim::detail
