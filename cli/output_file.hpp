// The files that a command writes. Nothing that the user has is lost to them.
#pragma once

#include <string>
#include <string_view>

#include "cli/flags.hpp"

namespace collsim::detail::cli {

enum class FileKind {
  Report,
  Trace,
  Scenario,
  NcclXml,
  Dot,
  Profile,
  Samples,
  Baseline,
  Svg,
  Tuner,
  Machine
};

/// Adds a comment with a checksum to the kinds of file that people edit, so that no edit is written over.
std::string sealed(std::string text, FileKind kind);

class OutputFiles {
 public:
  /// Adds --force.
  void declare(Flags& flags);

  /// Throws Error if `path` cannot be written or is an input read so far, and without --force if it holds
  /// anything but collsim's own output of this kind. Call it before long work. An empty path asks for no
  /// file.
  void check(const std::string& path, FileKind kind) const;

  /// `check`, then `write_file`.
  void write(const std::string& path, FileKind kind, std::string_view content) const;

 private:
  bool force_ = false;
};

}  // namespace collsim::detail::cli
