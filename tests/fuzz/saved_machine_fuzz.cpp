// Seeds: tests/fuzz/seeds/saved_machine
#include "input/node/machine/reader.hpp"
#include "input/node/machine/saved.hpp"
#include "tests/fuzz/system_fuzz.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  const auto read = [](std::string_view text, const std::string& origin) {
    return draft_of_machine(read_saved_machine(text, origin));
  };
  return fuzz_topology(read, data, size);
}
