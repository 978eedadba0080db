// Seeds: tests/input/topologies/dump.xml tests/input/topologies/skeleton.xml
#include "input/node/nccl_xml/reader.hpp"
#include "tests/fuzz/system_fuzz.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return collsim::detail::fuzz_topology(collsim::detail::read_nccl_xml, data, size);
}
