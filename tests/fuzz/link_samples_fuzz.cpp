// Seeds: tests/data/links tests/released/v1/samples.json
#include <cassert>
#include <cmath>

#include "core/error.hpp"
#include "input/link_tools/link_samples.hpp"
#include "input/text/json/value.hpp"

namespace {

collsim::detail::LinkSamples read_probe_text(std::string_view text, const std::string& origin) {
  return collsim::detail::read_probe_samples(collsim::detail::JsonValue::parse(text, origin));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim;
  using namespace collsim::detail;
  const std::string text(data, data + size);
  for (const auto read : {read_ib_write_bw, read_nvbandwidth, read_p2p_bandwidth_test, read_probe_text}) {
    try {
      // The fit takes the logarithm of every time.
      for (const LinkSample& sample : read(text, "fuzz").samples) {
        assert(!sample.times.empty());
        for (const Duration time : sample.times) assert(std::isfinite(std::log(time.us())));
      }
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
