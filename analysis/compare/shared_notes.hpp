#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/notes.hpp"

namespace collsim::detail {

/// The notes on places in many logs, so that what they share is said once.
class SharedNotes {
 public:
  void add(const std::string& file, const Notes& notes);
  /// Notes of one code are folded into the first, if several logs have one
  /// or one log has many.
  [[nodiscard]] Notes each_once() const;

 private:
  struct Kind {
    Notes notes;
    std::set<std::string> files;
  };
  std::map<std::string, Kind, std::less<>> by_code_;
};

}  // namespace collsim::detail
