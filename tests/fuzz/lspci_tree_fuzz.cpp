// Seeds: tests/fuzz/seeds/lspci_tree
#include "input/node/lspci/tree.hpp"
#include "tests/fuzz/system_fuzz.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return collsim::detail::fuzz_topology(collsim::detail::read_lspci_tree, data, size);
}
