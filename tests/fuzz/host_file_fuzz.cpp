// Seeds: tests/data/host_files
#include <cassert>
#include <cstdint>

#include "core/error.hpp"
#include "input/nccl_tests/launcher/hosts.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  try {
    const auto listed = launch::parse_host_file({reinterpret_cast<const char*>(data), size}, "input");
    for (const LauncherHost& host : launch::merged_hosts(listed))
      assert(!host.name.empty() && host.slots >= 0);
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
