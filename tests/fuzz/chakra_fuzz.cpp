// Seeds: tests/fuzz/seeds/chakra.0.et
#include <cassert>
#include <cstdint>
#include <sstream>

#include "core/error.hpp"
#include "input/workloads/traces/chakra/rank_file.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  std::stringbuf bytes(std::string(data, data + size));
  try {
    ChakraRoom room;
    const ChakraRank rank = read_chakra_rank(bytes, "trace", room);
    // The graph relies on these.
    for (int index = 0; index < std::ssize(rank.nodes); ++index) {
      const ChakraNode& node = rank.nodes[index];
      for (const int awaited : rank.awaited_by(node)) assert(awaited >= 0 && awaited < index);
      assert(!node.is_call() || node.group < std::ssize(rank.groups));
      assert(node.kind != ChakraNode::Kind::Kernel || node.stream < std::ssize(rank.streams));
      assert(node.size >= collsim::Bytes() && node.time >= collsim::Duration() && node.flops >= 0);
    }
    for (const auto& [kernel, call] : rank.tensor_uses) assert(call < kernel && rank.nodes[call].is_call());
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
