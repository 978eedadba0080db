// One rank's Chakra trace.
#pragma once

#include <streambuf>
#include <string>

#include "spec/chakra.hpp"

namespace collsim::detail {

/// What is left of the limits, which hold for all ranks together.
struct ChakraRoom {
  static constexpr std::int64_t kMostNodes = 10'000'000;
  static constexpr std::int64_t kMostDependencies = 50'000'000;
  std::int64_t nodes = kMostNodes;
  std::int64_t dependencies = kMostDependencies;
};

/// Throws Error, naming the byte or the node, for a file that is cut off or above the limits, and for a
/// dependency that is missing or in a cycle.
ChakraRank read_chakra_rank(std::streambuf& bytes, const std::string& origin, ChakraRoom& room);

}  // namespace collsim::detail
