#pragma once

#include <stdexcept>
#include <string>

namespace collsim {

/// A problem that the user can fix. Broken invariants are asserts instead.
class Error : public std::runtime_error {
 public:
  enum class Kind { BadInput, MissingHardware, Interrupted };

  explicit Error(const std::string& message, Kind kind = Kind::BadInput)
      : std::runtime_error(message), kind_(kind) {}
  /// `place` is a file with its line or JSON pointer, or a flag.
  Error(const std::string& place, const std::string& cause) : Error(place + ": " + cause) {}

  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace collsim
