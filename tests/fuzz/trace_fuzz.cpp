// Seeds: tests/fuzz/seeds/trace.json
#include <cassert>
#include <cstdint>
#include <sstream>

#include "core/error.hpp"
#include "input/workloads/traces/reader.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  std::istringstream text(std::string(data, data + size));
  try {
    const ProfilerTrace trace = read_profiler_trace(text, "trace");
    // The replay relies on these.
    assert(trace.begin < trace.end && trace.steps > 0);
    for (const ProfilerTrace::Activity& each : trace.activities) {
      assert(trace.begin <= each.start && each.start <= each.end && each.end <= trace.end);
      assert(each.stream < std::ssize(trace.streams) && each.call < std::ssize(trace.calls));
    }
  } catch (const collsim::Error&) {
    return 0;
  }
  return 0;
}
