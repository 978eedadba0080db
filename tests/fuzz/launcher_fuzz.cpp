// Seeds: tests/data/launchers
#include <cassert>
#include <cstdint>

#include "core/error.hpp"
#include "input/nccl_tests/launcher/layout.hpp"
#include "input/scenario/load.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim;
  using namespace collsim::detail;
  static const Scenario system = load_scenario("dgx-h100");
  try {
    for (const std::string& word :
         fold_launcher_line({"dgx-h100", std::string(data, data + size)}, "--launcher")) {
      LauncherLine line = parse_launcher_line(word);
      // The input must not name a file of this machine.
      if (line.host_file) line.host_file->value.clear();
      const LaunchLayout layout = lay_out(line, system, {}, line.notes);
      assert(layout.nodes >= 0 && layout.per_node >= 0);
      assert(!line.processes || std::int64_t{layout.nodes} * layout.per_node == line.processes->value);
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
