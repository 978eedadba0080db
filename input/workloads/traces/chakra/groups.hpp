// The ranks of a Chakra trace's groups, as PyTorch and ASTRA-sim list them.
#pragma once

#include <filesystem>
#include <string_view>

#include "spec/chakra.hpp"

namespace collsim::detail {

inline constexpr std::size_t kLongestChakraName = 64;

/// Does nothing unless the `inputs` of this node are PyTorch's list.
void list_recorded_groups(std::string_view inputs, const ChakraNode& node, ChakraRank& rank);

/// Does nothing unless the file is ASTRA-sim's configuration of communicator groups: {"1": [0, 1], ...}.
void list_configured_groups(const std::filesystem::path& path, ChakraRank& rank);

}  // namespace collsim::detail
