#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace collsim::detail {

/// The names in Slurm's "gpu[001-064,070],login1", in order. Blanks separate names too. Throws Error with the
/// cause, also if there are more than `most`.
std::vector<std::string> expand_host_list(std::string_view list, std::size_t most);

/// The list that expands to `names`, in their order.
std::string compress_host_list(const std::vector<std::string>& names);

}  // namespace collsim::detail
