#pragma once

#include <map>
#include <string>
#include <string_view>

namespace collsim::detail {

/// Keeps a log's "NAME=VALUE" if NCCL or CUDA would act on it.
void note_variable(std::string_view assignment, std::map<std::string, std::string>& env);

}  // namespace collsim::detail
