// A study file: its design, and the base system that each variant is read from.
#pragma once

#include <filesystem>
#include <map>
#include <vector>

#include "input/text/json/value.hpp"
#include "spec/scenario.hpp"
#include "spec/study.hpp"

namespace collsim::detail {

struct Study : StudyDesign {
  /// A scenario, or a string that names a system.
  JsonValue base;
  /// What paths in the study are relative to.
  std::filesystem::path folder;
  /// Applied to the base before the axes are.
  std::vector<Override> overrides;
  /// By the index of each measure that is a step. Its model is inline.
  std::map<std::size_t, JsonValue> workloads;

  /// The base with `overrides` and `changes`. Its NICs may still be missing, so validate has not run.
  [[nodiscard]] Scenario draft(const std::vector<Override>& changes) const;
  /// The speed that a NIC would get if it were written into that draft without one.
  [[nodiscard]] Bandwidth default_nic_speed(std::vector<Override> changes) const;
};

Study read_study(const JsonValue& document, const std::filesystem::path& folder);
Study load_study(const std::filesystem::path& path);

}  // namespace collsim::detail
