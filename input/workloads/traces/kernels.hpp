// What a kernel's name tells of it.
#pragma once

#include <string_view>

#include "spec/kernel_bound.hpp"

namespace collsim::detail {

bool is_nccl_kernel(std::string_view name);

KernelBound bound_of_kernel(std::string_view name);

}  // namespace collsim::detail
