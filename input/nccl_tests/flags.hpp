// nccl-tests' command line, as changes to a scenario's job.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "input/nccl_tests/launcher/line.hpp"
#include "input/scenario/load.hpp"

namespace collsim::detail {

struct LoggedPlan;

struct NcclTestsFlag {
  /// 0 if it has no short form.
  char letter = 0;
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
};

/// Every flag of nccl-tests, and `--ppn` for the launcher's part.
std::span<const NcclTestsFlag> nccl_tests_flag_list();

class NcclTestsFlags {
 public:
  /// `name` is the long one. The last value of a flag counts.
  void set(std::string_view name, const std::string& value) { values_[std::string(name)] = value; }
  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(name); }
  /// Gives the nodes, `--ppn` and variables, unless flags or overrides do.
  void set_launcher(LauncherLine line) { launcher_ = std::move(line); }

  /// `load_scenario`, then these flags. One that changes the timing but is not modelled leaves a warning.
  [[nodiscard]] Scenario load(const std::string& system, std::vector<Override> overrides = {},
                              LoggedPlan* logged = nullptr) const;

 private:
  /// Turns the launcher's counts into `--ppn` and an override of the nodes. Returns `LaunchLayout::dealt_by`.
  std::string place_processes(const std::string& system, std::vector<Override>& overrides, Notes& notes);
  [[nodiscard]] Scenario load_placed(const std::string& system, std::vector<Override> overrides, Notes notes,
                                     LoggedPlan* logged) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t otherwise, std::int64_t least) const;
  [[nodiscard]] Bytes size(std::string_view name, Bytes otherwise) const;
  void apply_launch(Scenario& scenario) const;
  void apply_sizes(Scenario& scenario) const;
  void apply_loop(Scenario& scenario) const;
  void warn_of_unmodelled(Notes& notes) const;

  std::map<std::string, std::string, std::less<>> values_;
  LauncherLine launcher_;
};

}  // namespace collsim::detail
