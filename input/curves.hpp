// Measured nccl-tests curves that come with their own scenario, as in measurements/.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "input/nccl_tests/measured_run.hpp"
#include "input/text/json/value.hpp"

namespace collsim::detail {

/// The site of measurements that name none.
inline constexpr std::string_view kLocalSite = "local";

struct MeasuredCurve {
  std::string id;
  /// Curves of one site were measured on the same machines.
  std::string site;
  std::string source;
  Scenario scenario;
  std::vector<MeasuredRow> rows;
  /// NCCL's own estimate for each row, where it has one.
  std::vector<std::optional<Duration>> nccl_estimates;
  /// The values of parameters that describe an emulated network. They hold for this curve alone.
  std::map<std::string, double> emulated;
};

/// Sets the rows and the estimates from the keys of `curve`.
void read_curve_rows(const JsonValue& curve, MeasuredCurve& result);

/// The curves of a file that holds one, or a list under "curves". Those with another grade than "scored" are
/// named in `passed_over` instead. Files that a scenario refers to are relative to `folder`.
std::vector<MeasuredCurve> read_curves(const JsonValue& file, const std::filesystem::path& folder,
                                       std::vector<std::string>& passed_over);

}  // namespace collsim::detail
