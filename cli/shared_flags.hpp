// The groups of flags that several commands take.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/flags.hpp"
#include "input/nccl_tests/flags.hpp"
#include "input/scenario/load.hpp"
#include "report/format.hpp"
#include "simulator/simulator.hpp"

namespace collsim::detail::cli {

/// SYSTEM, and the flags that override its scenario.
class SystemFlags {
 public:
  /// SYSTEM and everything below. Declare further positional arguments after it.
  void declare(Flags& flags, Flags::Need system = Flags::Need::Required);
  /// Only --nodes, --env, --set and the like, for a command whose system is named in a file.
  void declare_overrides(Flags& flags);
  /// Lets a pasted command line keep its program, such as ./build/all_gather_perf.
  void declare_program(Flags& flags);

  [[nodiscard]] Scenario load() const;
  /// Empty if an optional SYSTEM was left out.
  [[nodiscard]] std::optional<Scenario> load_if_named() const;

  /// Empty if an optional SYSTEM was left out.
  [[nodiscard]] const std::string& system() const { return system_; }
  [[nodiscard]] const std::vector<Override>& overrides() const { return overrides_; }
  [[nodiscard]] const NcclTestsFlags& nccl_tests() const { return nccl_tests_; }
  /// What --size said. `load` has made it the job's only size.
  [[nodiscard]] std::optional<Bytes> size() const { return size_; }

 private:
  void declare_nccl_tests(Flags& flags);
  void set_sharp(bool on);

  std::string system_;
  std::vector<Override> overrides_;
  NcclTestsFlags nccl_tests_;
  std::optional<Bytes> size_;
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

/// Takes --size, --collective and nccl-tests' flags out of --help, except the long names in `kept`. Each that
/// is given then adds a warning to `notes`, which must outlive the parsing.
void ignore_run_flags(Flags& flags, std::string_view kept, const std::string& subject, Notes& notes);
void warn_of_ignored_flag(const std::string& flag, const std::string& subject, Notes& notes);

/// --format.
void declare_format(Flags& flags, Format& format);

}  // namespace collsim::detail::cli
