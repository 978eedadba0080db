// Seeds: tests/data/launchers
#include <cassert>
#include <cstdint>

#include "core/error.hpp"
#include "input/nccl_tests/launcher_line.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  try {
    for (const std::string& word :
         fold_launcher_line({"dgx-h100", std::string(data, data + size)}, "--launcher")) {
      const LauncherLine line = parse_launcher_line(word);
      // The job's shape divides by them.
      for (const auto count : {line.processes, line.processes_per_node, line.nodes})
        assert(count.value_or(1) > 0);
    }
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
