// The groups of flags that several commands take.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags.hpp"
#include "input/nccl_tests/flags.hpp"
#include "input/scenario/load.hpp"
#include "predict/simulator.hpp"
#include "report/format.hpp"

namespace collsim::detail::cli {

/// SYSTEM, and the flags that override its scenario.
class SystemFlags {
 public:
  /// For a command that chooses its own runs. Of --collective, --size and nccl-tests' flags it takes only the
  /// long names in `taken`, and refuses the others with `why_not`. Call it before `declare`.
  void take_only(std::string_view taken, std::string_view why_not) {
    taken_ = taken;
    why_not_ = why_not;
  }

  /// SYSTEM and everything below. Declare further positional arguments after it.
  void declare(Flags& flags, Flags::Need system = Flags::Need::Required);
  /// Only --nodes, --env, --set and the like, for a command whose system is named in a file.
  void declare_overrides(Flags& flags);
  /// Lets a pasted command line keep its program, such as ./build/all_gather_perf.
  void declare_program(Flags& flags);

  /// For a command whose job is a part of the system: `load` then leaves the system its own nodes.
  std::optional<int> take_nodes();

  [[nodiscard]] Scenario load() const;
  /// Empty if an optional SYSTEM was left out.
  [[nodiscard]] std::optional<Scenario> load_if_named() const;

  [[nodiscard]] const std::vector<Override>& overrides() const { return overrides_; }
  [[nodiscard]] const NcclTestsFlags& nccl_tests() const { return nccl_tests_; }

 private:
  void declare_nccl_tests(Flags& flags);
  void run_option(Flags& flags, const NcclTestsFlag& flag, Flags::Handler take) const;
  void set_sharp(bool on);

  std::string_view taken_;
  std::string_view why_not_;
  std::string system_;
  std::vector<Override> overrides_;
  NcclTestsFlags nccl_tests_;
};

/// --engine, --profile and --jobs.
class EngineFlags {
 public:
  void declare(Flags& flags);
  /// Only --profile, for a command that times nothing.
  void declare_profile(Flags& flags);
  /// With progress and notices going to standard error. Adds what the profiles have to say to `notes`.
  [[nodiscard]] Options options(Notes& notes) const;
  [[nodiscard]] const std::vector<std::string>& profiles() const { return profiles_; }

 private:
  Engine engine_ = Engine::Auto;
  std::vector<std::string> profiles_;
  int jobs_ = 0;
};

/// --format.
void declare_format(Flags& flags, Format& format);

}  // namespace collsim::detail::cli
