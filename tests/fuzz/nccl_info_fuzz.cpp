#include <array>

#include "input/nccl_log/info_log.hpp"
#include "input/nccl_log/observed.hpp"
#include "input/nccl_log/trouble.hpp"
#include "input/node/graph_log/reader.hpp"
#include "tests/fuzz/system_fuzz.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim::detail;
  const auto read = [](std::string_view text, const std::string& origin) {
    const Observed job = observe(std::array{parse_info_log(text, origin)}).job;
    if (job.gdr_connections > job.connections) std::abort();
    if (read_trouble(text, origin).warnings.size() > kMostLoggedWarnings) std::abort();
    return read_graph_log(text, origin);
  };
  return fuzz_topology(read, data, size);
}
