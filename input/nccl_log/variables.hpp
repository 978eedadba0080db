#pragma once

#include <map>
#include <string>
#include <string_view>

namespace collsim::detail {

/// Keeps a log's "NAME=VALUE" if NCCL or CUDA would act on it.
void note_variable(std::string_view assignment, std::map<std::string, std::string>& env);
/// Those of `logged` that it would keep.
std::map<std::string, std::string> effective_variables(const std::map<std::string, std::string>& logged);

}  // namespace collsim::detail
