#include "input/nccl_tests/logged_test.hpp"

namespace collsim::detail::logs {

bool rate_matches_time(const LoggedRow& row) {
  if (row.cpu_time) return true;
  const Bandwidth implied = row.size / row.time;
  const Bandwidth slack = implied * 0.05 + Bandwidth::from_gbytes(0.01);
  // Early versions left the rank's own part, which is up to half, out of algbw.
  return row.algbw <= implied + slack && row.algbw >= implied / 2 - slack;
}

std::optional<NcclVersion> version_from_code(std::int64_t code) {
  const int major_unit = code < 10000 ? 1000 : 10000;
  if (code / major_unit != 2) return std::nullopt;
  return NcclVersion{2, static_cast<int>(code % major_unit / 100)};
}

}  // namespace collsim::detail::logs
