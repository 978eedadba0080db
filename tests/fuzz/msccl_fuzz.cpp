// Seeds: tests/fuzz/seeds/schedule.xml
#include <cassert>
#include <cstdint>

#include "algorithms/user_schedule/progress.hpp"
#include "algorithms/user_schedule/result.hpp"
#include "core/error.hpp"
#include "input/msccl/reader.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace collsim;
  using namespace collsim::detail;
  try {
    UserSchedule schedule = read_msccl(std::string(data, data + size), "schedule");
    const std::vector<int> order = prove_progress(schedule, Pieces(kKiB * 32, schedule.protocol), {kGiB});
    assert(order.size() == schedule.steps.size());
    prove_result(schedule, order, 0, schedule.notes);
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
